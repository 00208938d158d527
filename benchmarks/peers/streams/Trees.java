/** The model's trees in flat arrays. Branch 2i is below split i, and the next is above it. */
final class Trees {
    private final int[] roots, feature, children;
    private final double[] threshold, steps;
    private final boolean[] missingAbove;
    private final boolean[][] staying;

    Trees(Model model) {
        int count = model.splits().length;
        roots = model.roots();
        feature = new int[count];
        threshold = new double[count];
        missingAbove = new boolean[count];
        staying = new boolean[count][];
        steps = new double[2 * count];
        children = new int[2 * count];
        for (int i = 0; i < count; i++) {
            Model.Split split = model.splits()[i];
            feature[i] = split.feature();
            threshold[i] = split.threshold();
            missingAbove[i] = split.missing_above();
            staying[i] = split.staying();
            System.arraycopy(split.steps(), 0, steps, 2 * i, 2);
            System.arraycopy(split.children(), 0, children, 2 * i, 2);
        }
    }

    double sum(double[] features) {
        double sum = 0;
        for (int at : roots) {
            while (at >= 0) {
                int branch = branch(at, features);
                sum += steps[branch];
                at = children[branch];
            }
        }
        return sum;
    }

    /** Adds each feature's share of the sum to `parts`. Only alerts need it. */
    void credit(double[] features, double[] parts) {
        for (int at : roots) {
            while (at >= 0) {
                int branch = branch(at, features);
                parts[feature[at]] += steps[branch];
                at = children[branch];
            }
        }
    }

    private int branch(int split, double[] features) {
        double value = features[feature[split]];
        boolean[] set = staying[split];
        boolean above = value != value ? missingAbove[split] : set == null ? value > threshold[split] : !set[(int) value];
        return 2 * split + (above ? 1 : 0);
    }
}
