import java.io.File;
import tools.jackson.databind.ObjectMapper;

/** The model as the benchmark exports it, with the stumps on each feature folded into one curve. */
record Model(
        String hash,
        boolean transactions,
        boolean geographic,
        double base,
        double threshold,
        Curve[] curves,
        Location[] locations) {

    record Curve(String name, double[] edges, double[] values, double missing) {
        double at(double value) {
            if (value != value) return missing;
            int low = 0;
            for (int size = edges.length + 1; size > 1; size -= size >> 1) {
                low += value > edges[low + (size >> 1) - 1] ? size >> 1 : 0;
            }
            return values[low];
        }
    }

    /** `cluster` is -1 for an online shop. `fraud` is null where none is known. */
    record Location(String id, int cluster, double x, double y, KnownFraud fraud) {}

    record KnownFraud(double[] figures, long newest, long began, long clean) {}

    static Model read(String path) {
        return new ObjectMapper().readValue(new File(path), Model.class);
    }
}
