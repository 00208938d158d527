import java.nio.ByteBuffer;
import java.util.Arrays;

/** The features of fraudscore's transaction models, in their order, for events in one currency with at most one category. */
final class CardFeatures {
    static final double PARTS = 10_000;
    private static final long DAY = Cards.DAY, HOUR = DAY / 24, WEEK = 7 * DAY, MONTH = 30 * DAY;
    private static final long SETTLED = 2 * DAY;
    private static final int KNOWN = 16, OWN = 23;
    private static final double UNUSUAL = 2.5, EARTH_RADIUS_KM = 6371.0088, NONE = Double.NaN;

    private final boolean geographic;
    private final OwnFields own;
    private final int sequence, quarters, habits, localHour, places, sums;
    private final double[] out;
    // Locations by fingerprint, with open addressing: each entry of a history needs its cluster.
    private final long[] keys;
    private final int[] clusters;
    private final Model.Location[] locations;

    CardFeatures(Model model, OwnFields own) {
        this.own = own;
        sequence = OWN + own.values.length;
        quarters = sequence + 11;
        habits = sequence + 17;
        localHour = habits + (own.medians == null ? 0 : 5);
        geographic = model.geographic();
        places = localHour + (geographic ? 1 : 0);
        sums = places + 4;
        out = new double[model.curves().length];
        keys = new long[Integer.highestOneBit(model.locations().length) * 4];
        clusters = new int[keys.length];
        locations = new Model.Location[keys.length];
        Arrays.fill(clusters, -1);
        for (Model.Location location : model.locations()) {
            long key = Cards.fingerprint(location.id());
            int slot = slot(key);
            keys[slot] = key;
            clusters[slot] = location.cluster();
            locations[slot] = location;
        }
    }

    private int slot(long key) {
        int slot = (int) (key * 0x9e3779b97f4a7c15L >>> 32) & (keys.length - 1);
        while (keys[slot] != key && keys[slot] != 0) slot = (slot + 1) & (keys.length - 1);
        return slot;
    }

    double[] of(ByteBuffer history, long now, double amount, long location) {
        int here = slot(location), cluster = clusters[here], last = -1;
        int inHour = 1, inDay = 1, inWeek = 1, inMonth = 1, visits = 0, purchases = 0;
        double daySum = amount, weekSum = amount, monthSum = amount, bought = 0, boughtHere = 0;
        double largest = 0, weekLargest = 0;
        long gap = MONTH, journey = MONTH;
        Arrays.fill(out, 0);
        out[sums + cluster] = amount;
        for (int at = 0; at < history.limit(); at += Cards.ENTRY) {
            long age = now - history.getLong(at + Cards.TIME);
            if (age < 0 || age >= MONTH) continue;
            double value = history.getDouble(at + Cards.AMOUNT);
            long key = history.getLong(at + Cards.LOCATION);
            int there = slot(key);
            gap = Math.min(gap, age);
            if (age <= journey && clusters[there] >= 0) {
                last = there;
                journey = age;
            }
            visits += key == location ? 1 : 0;
            inMonth++;
            monthSum += value;
            if (value > 0) {
                purchases++;
                bought += value;
                if (clusters[there] == cluster) boughtHere += value;
                if (value > largest) largest = value;
            }
            if (age >= WEEK) continue;
            inWeek++;
            weekSum += value;
            if (value > weekLargest) weekLargest = value;
            out[sums + clusters[there]] += value;
            if (age >= DAY) continue;
            inDay++;
            daySum += value;
            inHour += age < HOUR ? 1 : 0;
        }
        out[0] = amount / PARTS;
        out[1] = purchases > 0 ? amount / (bought / purchases) : NONE;
        double usual = usual(history, now, bought, purchases, largest);
        out[2] = amount / usual;
        out[3] = weekLargest / usual;
        out[5] = inHour;
        out[6] = inDay;
        out[7] = inWeek;
        out[8] = inMonth;
        out[9] = daySum / (inDay * PARTS);
        out[10] = weekSum / (inWeek * PARTS);
        out[11] = monthSum / (inMonth * PARTS);
        out[12] = visits;
        out[13] = gap < MONTH ? gap / 1000.0 : NONE;
        out[14] = now % DAY / HOUR;
        out[15] = (now / DAY + 3) % 7 + 1;
        known(locations[here] == null ? null : locations[here].fraud(), now);
        System.arraycopy(own.values, 0, out, OWN, own.values.length);
        sequence(history, now, amount, location);
        if (own.medians != null) habits(history, now, amount, own.category());
        if (geographic) {
            int place = cluster >= 0 ? here : last;
            out[localHour] = place < 0 ? NONE : Math.floorMod(now / HOUR + (long) Math.rint(locations[place].y() / 15), 24);
        }
        out[places] = last >= 0 && cluster >= 0 ? distance(locations[here], locations[last]) : NONE;
        out[places + 1] = out[places] * HOUR / Math.max(journey, 60_000);
        out[places + 2] = bought > 0 ? boughtHere / bought : NONE;
        for (int i = sums - 1; i < out.length; i++) out[i] /= PARTS;
        return out;
    }

    /** The mean of the purchases that aren't far above the mean. Those that are get counted. */
    private double usual(ByteBuffer history, long now, double sum, int count, double largest) {
        double limit = UNUSUAL * sum / count;
        for (int at = 0; largest > limit && at < history.limit(); at += Cards.ENTRY) {
            double value = history.getDouble(at + Cards.AMOUNT);
            long age = now - history.getLong(at + Cards.TIME);
            if (value > limit && age >= 0 && age < MONTH) {
                sum -= value;
                count--;
                if (age < 2 * WEEK) out[4]++;
            }
        }
        return sum / count;
    }

    private void sequence(ByteBuffer history, long now, double amount, long location) {
        int earlier = 0, smaller = 0, settled = 0, sameHour = 0, inBurst = 1, here = 0;
        double largest = Double.NEGATIVE_INFINITY, smallest = Double.POSITIVE_INFINITY;
        double daySum = amount, recentSum = amount;
        Arrays.fill(out, sequence, sequence + 5, NONE);
        for (int at = history.limit() - Cards.ENTRY; at >= 0; at -= Cards.ENTRY) {
            long time = history.getLong(at + Cards.TIME), age = now - time;
            if (age < 0 || age >= MONTH) continue;
            double value = history.getDouble(at + Cards.AMOUNT);
            if (earlier < 3) {
                out[sequence + earlier] = value / PARTS;
                if (earlier == 0) out[sequence + 3] = time % DAY / HOUR;
                if (earlier == 1) out[sequence + 4] = age / 1000.0;
            }
            earlier++;
            smaller += value < amount ? 1 : 0;
            if (age >= SETTLED) {
                settled++;
                sameHour += Math.abs(age % DAY - 12 * HOUR) > 10 * HOUR ? 1 : 0;
                continue;
            }
            recentSum += value;
            if (age >= DAY) continue;
            inBurst += age < 600_000 ? 1 : 0;
            here += history.getLong(at + Cards.LOCATION) == location ? 1 : 0;
            daySum += value;
            largest = Math.max(largest, value);
            smallest = Math.min(smallest, value);
            out[quarters + (int) ((time + 2 * HOUR) % DAY / (6 * HOUR))]++;
        }
        out[sequence + 5] = inBurst;
        out[sequence + 6] = here;
        out[sequence + 7] = smallest <= largest ? largest / PARTS : NONE;
        out[sequence + 8] = smallest <= largest ? smallest / PARTS : NONE;
        out[sequence + 9] = daySum / PARTS;
        out[sequence + 10] = recentSum / ((earlier - settled + 1) * PARTS);
        out[quarters + 4] = (double) smaller / earlier;
        out[quarters + 5] = (double) sameHour / settled;
    }

    private void habits(ByteBuffer history, long now, double amount, int category) {
        int known = 0, same = 0, purchases = 0, previous = -1;
        double bought = 0, previousAmount = 0;
        for (int at = 0; at < history.limit(); at += Cards.ENTRY) {
            long age = now - history.getLong(at + Cards.TIME);
            if (age < 0 || age >= MONTH) continue;
            previous = history.getShort(at + Cards.CATEGORY);
            previousAmount = history.getDouble(at + Cards.AMOUNT);
            if (previous < 0) continue;
            known++;
            if (previous != category) continue;
            same++;
            if (age >= SETTLED && previousAmount > 0) {
                purchases++;
                bought += previousAmount;
            }
        }
        out[habits] = category < 0 ? NONE : amount / PARTS / own.medians[category];
        out[habits + 1] = previous < 0 ? NONE : previousAmount / PARTS / own.medians[previous];
        out[habits + 2] = amount / (bought / purchases);
        out[habits + 3] = category < 0 ? NONE : (double) same / known;
        out[habits + 4] = category < 0 || previous < 0 ? NONE : previous == category ? 1 : 0;
    }

    private void known(Model.KnownFraud fraud, long now) {
        if (fraud != null && now / DAY * DAY - fraud.newest() <= MONTH) {
            System.arraycopy(fraud.figures(), 0, out, KNOWN, 5);
        }
        if (out[KNOWN + 3] == 0) {
            Arrays.fill(out, KNOWN + 4, OWN, NONE);
            return;
        }
        out[KNOWN + 5] = Math.max(now - fraud.began(), 0) / (double) DAY;
        out[KNOWN + 6] = fraud.clean() < 0 ? NONE : Math.max(now - fraud.clean(), 0) / (double) DAY;
    }

    private double distance(Model.Location a, Model.Location b) {
        double dx = a.x() - b.x(), dy = a.y() - b.y();
        if (!geographic) return Math.sqrt(dx * dx + dy * dy);
        double north = Math.sin(Math.toRadians(dx) / 2), east = Math.sin(Math.toRadians(dy) / 2);
        double ring = Math.cos(Math.toRadians(a.x())) * Math.cos(Math.toRadians(b.x()));
        return 2 * EARTH_RADIUS_KM * Math.asin(Math.sqrt(Math.min(north * north + ring * east * east, 1)));
    }
}
