import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import tools.jackson.core.JsonParser;

/** An event's own fields that are features: any numbers, and then at most one category. */
final class OwnFields {
    final double[] values;
    /** Each category's usual purchase, or null if the model has no category. */
    final double[] medians;

    private final Map<String, Integer> places = new HashMap<>(), codes = new HashMap<>();

    OwnFields(Model model) {
        Model.Curve last = null;
        for (Model.Curve curve : model.curves()) {
            if (!curve.own()) continue;
            places.put(curve.name(), places.size());
            last = curve;
        }
        values = new double[places.size()];
        medians = last == null ? null : last.medians();
        if (medians != null) last.categories().forEach(name -> codes.put(name, codes.size()));
    }

    void reset() {
        Arrays.fill(values, Double.NaN);
    }

    void read(String field, JsonParser parser) throws BadEvent {
        Integer place = places.get(field);
        if (place == null) {
            parser.skipChildren();
        } else if (medians != null && place == values.length - 1) {
            Integer code = codes.get(Features.identifier(parser));
            if (code != null) values[place] = code;
        } else {
            values[place] = Features.amount(parser);
        }
    }

    /** The category's code, or -1. */
    short category() {
        return medians == null || Double.isNaN(values[values.length - 1]) ? -1 : (short) values[values.length - 1];
    }
}
