import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;
import org.apache.kafka.streams.state.Stores;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadFeature;
import tools.jackson.core.json.JsonFactory;

/** One exactly-once Kafka Streams thread: MODEL BROKER INPUT OUTPUT DEAD_LETTER GROUP [SETTING=VALUE...]. */
public final class Peer extends ContextualProcessor<byte[], byte[], byte[], byte[]> {
    private static final JsonFactory JSON =
            JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();

    private final Model model;
    private final VerdictWriter writer;
    private Features features;

    private Peer(Model model) {
        this.model = model;
        this.writer = new VerdictWriter(model);
    }

    public static void main(String[] arguments) {
        Model model = Model.read(arguments[0]);
        Topology topology = new Topology()
                .addSource("events", arguments[2])
                .addProcessor("score", () -> new Peer(model), "events")
                .addSink("verdicts", arguments[3], "score")
                .addSink("dead-letters", arguments[4], "score");
        if (model.transactions()) {
            // The cache turns a card's updates between two commits into one changelog record.
            var store = Stores.inMemoryKeyValueStore("cards");
            topology.addStateStore(
                    Stores.keyValueStoreBuilder(store, Serdes.ByteArray(), Serdes.ByteArray()).withCachingEnabled(),
                    "score");
        }
        start(topology, arguments);
    }

    static void start(Topology topology, String[] arguments) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", arguments[1]);
        settings.put("application.id", arguments[5]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.ByteArraySerde.class);
        settings.put("default.value.serde", Serdes.ByteArraySerde.class);
        for (int i = 6; i < arguments.length; i++) {
            String[] setting = arguments[i].split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        new KafkaStreams(topology, settings).start();
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        super.init(context);
        features = model.transactions() ? new Cards(model, context.getStateStore("cards")) : new Summaries(model);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        byte[] verdict;
        try {
            verdict = score(record);
        } catch (JacksonException | BadEvent problem) {
            RecordMetadata source = context().recordMetadata().orElseThrow();
            String reason = problem instanceof BadEvent ? problem.getMessage() : "invalid_json";
            record.headers()
                    .add("fraudscore-reason", reason.getBytes(UTF_8))
                    .add("fraudscore-topic", source.topic().getBytes(UTF_8))
                    .add("fraudscore-partition", Integer.toString(source.partition()).getBytes(UTF_8))
                    .add("fraudscore-offset", Long.toString(source.offset()).getBytes(UTF_8));
            context().forward(record, "dead-letters");
            return;
        }
        context().forward(record.withValue(verdict), "verdicts");
    }

    private byte[] score(Record<byte[], byte[]> record) throws BadEvent {
        BadEvent.unless(record.value() != null, "null_value");
        String id = null;
        boolean quoted = false;
        features.reset();
        try (JsonParser parser = JSON.createParser(ObjectReadContext.empty(), record.value())) {
            BadEvent.unless(parser.nextToken() == JsonToken.START_OBJECT, "invalid_json");
            for (String name; (name = parser.nextName()) != null; ) {
                JsonToken token = parser.nextToken();
                if (name.equals("id")) {
                    id = Features.identifier(parser);
                    quoted = token == JsonToken.VALUE_STRING;
                } else {
                    features.read(name, parser);
                }
            }
            BadEvent.unless(parser.nextToken() == null, "invalid_json");
        }
        BadEvent.unless(id != null, "missing_field");
        return writer.write(id, quoted, features.finish(record.key(), id));
    }
}
