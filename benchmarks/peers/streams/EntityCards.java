import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.core.json.JsonFactory;

/** The first stage, keyed by card: parses each event once, and computes all that its card's history gives. */
final class EntityCards extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    static final int FEATURES = 3;
    private static final int ENTRY = 8 + 8 * EntityPeer.ENTITIES, LATEST = 32;
    private static final JsonFactory JSON =
            JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

    private final Model model;
    private final List<String> names;
    private final long[] seen = new long[LATEST + 1];
    private Cards cards;
    private KeyValueStore<byte[], byte[]> used;

    EntityCards(Model model, List<String> names) {
        this.model = model;
        this.names = names;
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        super.init(context);
        cards = new Cards(model, context.getStateStore("cards"));
        used = context.getStateStore("used");
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        long[] values = new long[EntityPeer.ENTITIES];
        long id = 0, now = 0, card = 0;
        double[] features;
        cards.reset();
        try (JsonParser parser = JSON.createParser(ObjectReadContext.empty(), record.value())) {
            parser.nextToken();
            for (String name; (name = parser.nextName()) != null; ) {
                if (parser.nextToken() == JsonToken.VALUE_NULL) continue;
                int entity = names.indexOf(name);
                if (entity >= 0) values[entity] = Cards.fingerprint(parser.getString().toLowerCase(Locale.ROOT));
                if (name.equals("id")) id = parser.getLongValue();
                if (name.equals("time")) now = milliseconds(parser.getString());
                if (name.equals("card")) card = Cards.fingerprint(parser.getString());
                cards.read(name, parser);
            }
            features = cards.finish(record.key(), Long.toString(id));
        } catch (BadEvent problem) {
            throw new IllegalArgumentException("this benchmark has no bad events", problem);
        }
        int size = EntityPeer.HEAD + 8 * (features.length + FEATURES * values.length) + record.key().length;
        ByteBuffer out = ByteBuffer.allocate(size);
        out.putLong(now).putLong(card).putLong(Math.round(features[0] * CardFeatures.PARTS)).putLong(id);
        for (long value : values) out.putLong(value);
        out.putInt(record.key().length).put(record.key());
        for (double feature : features) out.putDouble(feature);
        remember(record.key(), now, values, out);
        context().forward(record.withKey(EntityPeer.key(out, 0)).withValue(out.array()));
    }

    private void remember(byte[] card, long now, long[] values, ByteBuffer out) {
        byte[] stored = used.get(card);
        ByteBuffer history = ByteBuffer.wrap(stored == null ? new byte[0] : stored);
        int start = 0;
        while (start < history.limit() && history.getLong(start) <= now - EntityWindows.WEEK) start += ENTRY;
        for (int entity = 0; entity < values.length; entity++) count(history, start, now, entity, values[entity], out);
        ByteBuffer longer = ByteBuffer.wrap(Arrays.copyOfRange(history.array(), start, history.limit() + ENTRY));
        longer.position(history.limit() - start).putLong(now).asLongBuffer().put(values);
        used.put(card, longer.array());
    }

    private void count(ByteBuffer history, int start, long now, int entity, long own, ByteBuffer out) {
        int inDay = 1, inWeek = 1, payments = 0;
        boolean familiar = false;
        seen[0] = own;
        for (int at = history.limit() - ENTRY; at >= start; at -= ENTRY) {
            long age = now - history.getLong(at), value = history.getLong(at + 8 + 8 * entity);
            if (value == EntityPeer.ABSENT || age < EntityWindows.SETTLING) continue;
            familiar |= value == own;
            boolean fresh = payments++ < LATEST;
            for (int i = 0; fresh && i < inWeek; i++) fresh = seen[i] != value;
            if (!fresh) continue;
            seen[inWeek++] = value;
            if (age < Cards.DAY) inDay++;
        }
        boolean absent = own == EntityPeer.ABSENT;
        out.putDouble(absent ? Double.NaN : inDay).putDouble(absent ? Double.NaN : inWeek);
        out.putDouble(absent || payments == 0 ? Double.NaN : familiar ? 0 : 1);
    }

    /** Whole seconds in UTC. */
    private static long milliseconds(String time) {
        long day = LocalDate.of(pair(time, 0) * 100 + pair(time, 2), pair(time, 5), pair(time, 8)).toEpochDay();
        return day * Cards.DAY + ((pair(time, 11) * 60L + pair(time, 14)) * 60 + pair(time, 17)) * 1000;
    }

    private static int pair(String text, int at) {
        return Integer.parseInt(text, at, at + 2, 10);
    }
}
