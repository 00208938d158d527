import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** One value's sliding windows, for payments in order of time. A busy value costs no more than another. */
final class EntityWindows {
    static final int FEATURES = 17;
    static final long SETTLING = 1500, DAY = Cards.DAY, HOUR = DAY / 24, WEEK = 7 * DAY;
    private static final long[] LENGTHS = {60_000, 600_000, HOUR, DAY, WEEK};
    private static final int LAST = LENGTHS.length - 1;

    static final class Payment {
        final byte[] key;
        final long time, card, amount;
        private int windowsLeft;
        private boolean followed;

        Payment(byte[] key, long time, long card, long amount) {
            this.key = key;
            this.time = time;
            this.card = card;
            this.amount = amount;
        }
    }

    private static final class Window {
        final ArrayDeque<Payment> payments = new ArrayDeque<>(2);
        long cards, spent;
    }

    private final ArrayDeque<Payment> unsettled = new ArrayDeque<>(2);
    private final Map<Long, Payment> latest = new HashMap<>(2);
    private final Window[] windows = {new Window(), new Window(), new Window(), new Window(), new Window()};

    void add(Payment payment) {
        unsettled.add(payment);
    }

    void read(Payment own, double[] out, Consumer<Payment> expired) {
        slide(own.time, expired);
        Payment last = latest.get(own.card);
        var week = windows[LAST].payments;
        long age = week.isEmpty() ? 0 : own.time - week.peek().time, before = 0, lasted = DAY;
        out[4 * LAST] = week.size() + 1;
        for (int i = LAST - 1; i >= 0; i--) {
            int count = windows[i].payments.size();
            if (LENGTHS[i] >= HOUR) {
                before = week.size() - count;
                lasted = Math.max(age - LENGTHS[i], DAY);
            }
            out[4 * i] = count + 1;
            out[4 * i + 1] = windows[i].cards + (last != null && last.windowsLeft <= i ? 0 : 1);
            out[4 * i + 2] = (windows[i].spent + own.amount) / CardFeatures.PARTS;
            out[4 * i + 3] = (count + 1) / (1 + (double) (before * LENGTHS[i]) / lasted);
        }
    }

    private void slide(long now, Consumer<Payment> expired) {
        while (!unsettled.isEmpty() && unsettled.peek().time <= now - SETTLING) {
            Payment payment = unsettled.poll(), previous = latest.put(payment.card, payment);
            if (previous != null) previous.followed = true;
            for (int i = 0; i <= LAST; i++) {
                windows[i].payments.add(payment);
                windows[i].spent += payment.amount;
                if (previous == null || previous.windowsLeft > i) windows[i].cards++;
            }
        }
        for (int i = 0; i <= LAST; i++) {
            Window window = windows[i];
            while (!window.payments.isEmpty() && window.payments.peek().time <= now - LENGTHS[i]) {
                Payment payment = window.payments.poll();
                payment.windowsLeft++;
                window.spent -= payment.amount;
                if (!payment.followed) window.cards--;
                if (i < LAST) continue;
                latest.remove(payment.card, payment);
                expired.accept(payment);
            }
        }
    }
}
