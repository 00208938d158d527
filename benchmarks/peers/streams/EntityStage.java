import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/** Adds one entity's features to payments that are keyed by it. Its store is only the windows' changelog. */
final class EntityStage extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    private final int entity;
    private final Map<Long, EntityWindows> values = new HashMap<>();
    private final double[] out = new double[EntityWindows.FEATURES];
    private KeyValueStore<byte[], byte[]> store;

    EntityStage(int entity) {
        this.entity = entity;
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        super.init(context);
        store = context.getStateStore("entity-" + entity);
        try (var stored = store.all()) {
            stored.forEachRemaining(pair -> {
                ByteBuffer key = ByteBuffer.wrap(pair.key), value = ByteBuffer.wrap(pair.value);
                windows(key.getLong()).add(new EntityWindows.Payment(pair.key, key.getLong(), value.getLong(), value.getLong()));
            });
        }
    }

    private EntityWindows windows(long value) {
        return values.computeIfAbsent(value, _ -> new EntityWindows());
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        ByteBuffer in = ByteBuffer.wrap(record.value());
        long time = in.getLong(), card = in.getLong(), amount = in.getLong(), id = in.getLong();
        long value = EntityPeer.value(in, entity);
        if (value == EntityPeer.ABSENT) {
            Arrays.fill(out, Double.NaN);
        } else {
            byte[] key = ByteBuffer.allocate(24).putLong(value).putLong(time).putLong(id).array();
            var payment = new EntityWindows.Payment(key, time, card, amount);
            EntityWindows windows = windows(value);
            windows.read(payment, out, expired -> store.put(expired.key, null));
            windows.add(payment);
            store.put(key, ByteBuffer.allocate(16).putLong(card).putLong(amount).array());
        }
        ByteBuffer longer = ByteBuffer.allocate(in.capacity() + 8 * out.length).put(record.value());
        longer.asDoubleBuffer().put(out);
        context().forward(record.withKey(EntityPeer.key(in, entity + 1)).withValue(longer.array()));
    }
}
