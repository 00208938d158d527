import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.StreamWriteFeature;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.core.util.ByteArrayBuilder;

/** Scores features and writes the verdict, with one generator and buffer for all events. */
final class VerdictWriter {
    private static final int MOST_REASONS = 3;

    private final Model model;
    private final Trees trees;
    private final double[] parts;
    private final ByteArrayBuilder buffer = new ByteArrayBuilder(1024);
    private final JsonGenerator json;

    VerdictWriter(Model model) {
        this.model = model;
        trees = new Trees(model);
        parts = new double[model.curves().length];
        json = JsonFactory.builder()
                .enable(StreamWriteFeature.USE_FAST_DOUBLE_WRITER)
                .rootValueSeparator((String) null)
                .build()
                .createGenerator(ObjectWriteContext.empty(), buffer);
    }

    byte[] write(String id, boolean quoted, double[] features) {
        double raw = model.base() + trees.sum(features);
        for (int i = 0; i < parts.length; i++) {
            parts[i] = model.curves()[i].at(features[i]);
            raw += parts[i];
        }
        double score = 1 / (1 + Math.exp(-raw));
        boolean fraud = score > model.threshold();
        buffer.reset();
        json.writeStartObject();
        json.writeName("id");
        if (quoted) json.writeString(id);
        else json.writeNumber(id);
        json.writeStringProperty("verdict", fraud ? "fraud" : "not_fraud");
        json.writeNumberProperty("score", score);
        json.writeStringProperty("model", model.hash());
        json.writeArrayPropertyStart("reasons");
        if (fraud) writeReasons(features);
        json.writeEndArray();
        json.writeEndObject();
        json.flush();
        return buffer.toByteArray();
    }

    private void writeReasons(double[] features) {
        trees.credit(features, parts);
        for (int rank = 0; rank < MOST_REASONS; rank++) {
            int best = -1;
            for (int i = 0; i < parts.length; i++) {
                if (parts[i] != 0 && (best < 0 || parts[i] > parts[best])) best = i;
            }
            if (best < 0 || (rank > 0 && parts[best] < 0)) return;
            json.writeStartObject();
            json.writeStringProperty("feature", model.curves()[best].name());
            var categories = model.curves()[best].categories();
            if (Double.isNaN(features[best])) json.writeNullProperty("value");
            else if (categories != null) json.writeStringProperty("value", categories.get((int) features[best]));
            else json.writeNumberProperty("value", features[best]);
            json.writeNumberProperty("contribution", parts[best]);
            // Only transactions quote their amount, which is their first feature.
            json.writeStringProperty("text", model.curves()[best].say(features[best], features[0]));
            json.writeEndObject();
            parts[best] = 0;
        }
    }
}
