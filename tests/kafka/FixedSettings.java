import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topic settings as a managed cluster does. */
public class FixedSettings implements CreateTopicPolicy {
    private static final Set<String> OPEN = Set.of("cleanup.policy", "max.message.bytes", "segment.ms");

    @Override
    public void validate(RequestMetadata request) {
        for (var name : request.configs().keySet()) {
            if (!OPEN.contains(name) && !request.topic().startsWith("__")) {
                throw new PolicyViolationException("Config property '" + name + "' can't be set");
            }
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
