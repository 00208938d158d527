import java.io.File;
import java.util.List;
import tools.jackson.databind.ObjectMapper;

/** The model as the benchmark exports it, with the stumps on each feature folded into one curve. */
record Model(
        String hash,
        boolean transactions,
        boolean geographic,
        double base,
        double threshold,
        Curve[] curves,
        Location[] locations,
        int[] roots,
        Split[] splits) {

    /** An `own` feature is a field of the event. If that is a category, its value is a place in `categories`. */
    record Curve(
            String name,
            double[] edges,
            double[] values,
            double missing,
            String sentence,
            String if_missing,
            boolean own,
            List<String> categories,
            double[] medians) {

        double at(double value) {
            if (value != value) return missing;
            int low = 0;
            for (int size = edges.length + 1; size > 1; size -= size >> 1) {
                low += value > edges[low + (size >> 1) - 1] ? size >> 1 : 0;
            }
            return values[low];
        }

        /** Every number is written one way, which is less work than the product does. */
        String say(double value, double amount) {
            if (value != value) return if_missing;
            String said = sentence.replace("{value}", categories == null ? rounded(value) : categories.get((int) value));
            return said.contains("{amount}") ? said.replace("{amount}", rounded(amount)) : said;
        }

        private static String rounded(double value) {
            return Double.toString(Math.rint(100 * value) / 100);
        }
    }

    /** Of each pair, the first is for a value at or below the threshold. A child of -1 is a leaf. */
    record Split(int feature, double threshold, boolean missing_above, double[] steps, int[] children, boolean[] staying) {}

    /** `cluster` is -1 for an online shop. `fraud` is null where none is known. */
    record Location(String id, int cluster, double x, double y, KnownFraud fraud) {}

    record KnownFraud(double[] figures, long newest, long began, long clean) {}

    static Model read(String path) {
        return new ObjectMapper().readValue(new File(path), Model.class);
    }
}
