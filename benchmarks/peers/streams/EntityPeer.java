import java.io.File;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import tools.jackson.databind.ObjectMapper;

/**
 * Kafka Streams with three entities, and the arguments of {@link Peer}. A payment passes through one
 * repartition for each, gathering features as it goes, which is cheaper than fanning out and joining.
 * It travels as its time, card, amount, id and entities, then its key, then its features so far.
 */
public final class EntityPeer extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    static final int ENTITIES = 3, VALUES = 32, HEAD = VALUES + 8 * ENTITIES + 4;
    static final long ABSENT = 0;
    private static final int EACH = EntityWindows.FEATURES + EntityCards.FEATURES, KNOWN = 7;
    private static final int WINDOWS = 4, ADDED = ENTITIES * (EACH + KNOWN) + WINDOWS;

    /** `first` is where the entities' features begin, and `known` where each one's known fraud does. */
    record Layout(List<String> names, int first, int[] known, List<Map<String, Model.KnownFraud>> tables) {}

    private final Layout layout;
    private final VerdictWriter writer;
    private final double[] features;
    private final List<HashMap<Long, Model.KnownFraud>> tables;

    private EntityPeer(Model model, Layout layout) {
        this.layout = layout;
        writer = new VerdictWriter(model);
        features = new double[model.curves().length];
        tables = layout.tables().stream().map(table -> {
            var found = new HashMap<Long, Model.KnownFraud>();
            table.forEach((value, fraud) -> found.put(Cards.fingerprint(value), fraud));
            return found;
        }).toList();
    }

    public static void main(String[] arguments) {
        Model model = Model.read(arguments[0]);
        Layout layout = new ObjectMapper().readValue(new File(arguments[0] + ".entities"), Layout.class);
        // The card's stage needs only the number of its own features.
        var curves = Arrays.copyOf(model.curves(), model.curves().length - ADDED);
        Model ofCards = new Model("", true, model.geographic(), 0, 0, curves, model.locations(), null, null);
        StreamsBuilder builder = new StreamsBuilder()
                .addStateStore(store("cards").withCachingEnabled())
                .addStateStore(store("used").withCachingEnabled());
        KStream<byte[], byte[]> stream = builder.<byte[], byte[]>stream(arguments[2])
                .process(() -> new EntityCards(ofCards, layout.names()), "cards", "used");
        for (int i = 0; i < ENTITIES; i++) {
            int entity = i;
            builder.addStateStore(store("entity-" + entity));
            stream = stream.repartition().process(() -> new EntityStage(entity), "entity-" + entity);
        }
        stream.process(() -> new EntityPeer(model, layout)).to(arguments[3]);
        Peer.start(builder.build(), arguments);
    }

    private static StoreBuilder<?> store(String name) {
        return Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.ByteArray(), Serdes.ByteArray());
    }

    static long value(ByteBuffer payment, int entity) {
        return payment.getLong(VALUES + 8 * entity);
    }

    /** The key for this entity's stage. After the last one it is the card again. */
    static byte[] key(ByteBuffer payment, int entity) {
        int start = entity < ENTITIES ? VALUES + 8 * entity : HEAD;
        return Arrays.copyOfRange(payment.array(), start, start + (entity < ENTITIES ? 8 : payment.getInt(HEAD - 4)));
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        ByteBuffer payment = ByteBuffer.wrap(record.value());
        DoubleBuffer numbers = payment.position(HEAD + record.key().length).asDoubleBuffer();
        int first = layout.first(), after = first + ADDED;
        numbers.get(features, 0, first).get(features, after, features.length - after);
        for (int i = 0; i < ENTITIES; i++) numbers.get(features, first + i * EACH + EntityWindows.FEATURES, EntityCards.FEATURES);
        for (int i = 0; i < ENTITIES; i++) {
            numbers.get(features, first + i * EACH, EntityWindows.FEATURES);
            known(tables.get(i).get(value(payment, i)), payment.getLong(0), layout.known()[i]);
        }
        for (int window = 0; window < WINDOWS; window++) {
            double most = Double.NaN;
            for (int i = 0; i < ENTITIES; i++) {
                double overUsual = features[first + i * EACH + 4 * window + 3];
                if (most != most || overUsual > most) most = overUsual;
            }
            features[first + ENTITIES * EACH + window] = most;
        }
        context().forward(record.withValue(writer.write(Long.toString(payment.getLong(24)), false, features)));
    }

    private void known(Model.KnownFraud fraud, long now, int at) {
        Arrays.fill(features, at, at + KNOWN, 0);
        if (fraud != null && now / Cards.DAY * Cards.DAY - fraud.newest() <= 30 * Cards.DAY) {
            System.arraycopy(fraud.figures(), 0, features, at, 5);
        }
        if (features[at + 3] == 0) {
            Arrays.fill(features, at + 4, at + KNOWN, Double.NaN);
            return;
        }
        features[at + 5] = Math.max(now - fraud.began(), 0) / (double) Cards.DAY;
        features[at + 6] = fraud.clean() < 0 ? Double.NaN : Math.max(now - fraud.clean(), 0) / (double) Cards.DAY;
    }
}
