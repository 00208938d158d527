import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.Arrays;
import org.apache.kafka.streams.state.KeyValueStore;
import tools.jackson.core.JsonParser;

/** Reads a transaction, and keeps its card's history in a state store as packed entries that need no decoding. */
final class Cards implements Features {
    static final int ENTRY = 34, TIME = 0, AMOUNT = 8, LOCATION = 16, ID = 24, CATEGORY = 32;
    static final long DAY = 86_400_000;
    private static final long RETENTION = 37 * DAY, REPEAT_HORIZON = 7 * DAY;
    private static final int MOST_EVENTS = 256, WITNESSES = 3;

    private final KeyValueStore<byte[], byte[]> store;
    private final CardFeatures features;
    private final OwnFields own;
    private String card, location, time;
    private double amount;

    Cards(Model model, KeyValueStore<byte[], byte[]> store) {
        this.store = store;
        own = new OwnFields(model);
        features = new CardFeatures(model, own);
    }

    @Override
    public void reset() {
        card = location = time = null;
        amount = Double.NaN;
        own.reset();
    }

    @Override
    public void read(String field, JsonParser parser) throws BadEvent {
        switch (field) {
            case "card" -> card = Features.identifier(parser);
            case "location" -> location = Features.identifier(parser);
            case "time" -> time = Features.identifier(parser);
            case "amount" -> amount = Features.amount(parser);
            default -> own.read(field, parser);
        }
    }

    @Override
    public double[] finish(byte[] key, String id) throws BadEvent {
        BadEvent.unless(card != null && location != null && time != null && amount == amount, "missing_field");
        BadEvent.unless(Arrays.equals(key, card.getBytes(UTF_8)), "wrong_key");
        long now = milliseconds(time), here = fingerprint(location), tag = fingerprint(id);
        double parts = Math.rint(amount * CardFeatures.PARTS);
        byte[] stored = store.get(key);
        ByteBuffer history = view(stored == null ? new byte[0] : stored);
        int seen = 0;
        while (seen < history.limit()
                && (history.getLong(seen + ID) != tag || Math.abs(history.getLong(seen + TIME) - now) > REPEAT_HORIZON)) {
            seen += ENTRY;
        }
        if (seen == history.limit()) {
            int start = firstKept(history, now);
            ByteBuffer longer = view(Arrays.copyOfRange(history.array(), start, seen + ENTRY));
            longer.position(seen - start).putLong(now).putDouble(parts).putLong(here).putLong(tag).putShort(own.category());
            store.put(key, longer.array());
        }
        return features.of(history.limit(seen), now, parts, here);
    }

    /** An entry is forgotten once the newest few are all past its retention, so that one wrong date can't do it. */
    private static int firstKept(ByteBuffer history, long now) {
        int end = history.limit(), start = Math.max(0, end - (MOST_EVENTS - 1) * ENTRY);
        if (end - start < WITNESSES * ENTRY) return start;
        long reached = now;
        for (int back = 1; back < WITNESSES; back++) {
            reached = Math.min(reached, history.getLong(end - back * ENTRY + TIME));
        }
        while (history.getLong(start + TIME) < reached - RETENTION) start += ENTRY;
        return start;
    }

    private static ByteBuffer view(byte[] bytes) {
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** 64-bit FNV-1a. */
    static long fingerprint(String text) {
        long hash = 0xcbf29ce484222325L;
        for (int i = 0; i < text.length(); i++) hash = (hash ^ text.charAt(i)) * 0x100000001b3L;
        return hash;
    }

    /** java.time's parser is slow, so whole seconds in UTC are read by position. */
    private static long milliseconds(String time) throws BadEvent {
        try {
            if (time.length() != 20 || time.charAt(19) != 'Z') {
                return OffsetDateTime.parse(time).toInstant().toEpochMilli();
            }
            LocalDate date = LocalDate.of(digits(time, 0, 4), digits(time, 5, 7), digits(time, 8, 10));
            LocalTime clock = LocalTime.of(digits(time, 11, 13), digits(time, 14, 16), digits(time, 17, 19));
            return date.toEpochDay() * DAY + clock.toSecondOfDay() * 1000L;
        } catch (DateTimeException | NumberFormatException error) {
            throw new BadEvent("invalid_time");
        }
    }

    private static int digits(String text, int start, int end) {
        return Integer.parseInt(text, start, end, 10);
    }
}
