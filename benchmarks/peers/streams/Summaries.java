import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** Adds a summary's amounts to their clusters as they are parsed. */
final class Summaries implements Features {
    private final int[] clusters;
    private final Map<String, Integer> clusterOf = new HashMap<>();
    private final double[] sums;
    private boolean seen;

    Summaries(Model model) {
        clusters = Arrays.stream(model.locations()).mapToInt(Model.Location::cluster).toArray();
        for (Model.Location location : model.locations()) clusterOf.put(location.id().intern(), location.cluster());
        sums = new double[model.curves().length];
    }

    @Override
    public void reset() {
        Arrays.fill(sums, 0);
        seen = false;
    }

    @Override
    public void read(String field, JsonParser parser) throws BadEvent {
        if (!field.equals("amounts")) {
            parser.skipChildren();
            return;
        }
        seen = true;
        if (parser.currentToken() == JsonToken.START_ARRAY) {
            int place = 0;
            while (parser.nextToken() != JsonToken.END_ARRAY) {
                BadEvent.unless(place < clusters.length, "wrong_length");
                add(clusters[place++], parser);
            }
            BadEvent.unless(place == clusters.length, "wrong_length");
            return;
        }
        BadEvent.unless(parser.currentToken() == JsonToken.START_OBJECT, "invalid_amount");
        for (String location; (location = parser.nextName()) != null; ) {
            Integer cluster = clusterOf.get(location);
            BadEvent.unless(cluster != null, "unknown_location");
            parser.nextToken();
            add(cluster, parser);
        }
    }

    private void add(int cluster, JsonParser parser) throws BadEvent {
        double amount = Features.amount(parser);
        BadEvent.unless(amount >= 0, "invalid_amount");
        sums[cluster] += amount;
    }

    @Override
    public double[] finish(byte[] key, String id) throws BadEvent {
        BadEvent.unless(seen, "missing_field");
        return sums;
    }
}
