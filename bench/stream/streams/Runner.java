import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.LongAdder;

import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.LongSerializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.internals.AppInfoParser;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * Runs a job for each line "WORKLOAD BROKERS PREFIX OUTPUT EVENTS" on standard input, and answers
 * with a line: Kafka's version, then the milliseconds of CPU and of wall time. Both are counted
 * from when the job is running until it has committed the results of all events.
 */
public final class Runner {
    private Runner() {}

    public static void main(String[] arguments) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String order = orders.readLine(); order != null; order = orders.readLine()) {
            String[] words = order.split(" ");
            run(words[0], words[1], words[2], words[3], Long.parseLong(words[4]));
        }
    }

    private static void run(String workload, String brokers, String prefix, String output, long events) throws Exception {
        StreamsBuilder builder = new StreamsBuilder();
        LongAdder done = new LongAdder();
        if (workload.equals("enrich")) {
            sendItems(brokers, prefix + "items");
            Topologies.enrich(builder, prefix, output, done);
        } else {
            Topologies.minute(builder, prefix, output, done);
        }
        Properties settings = new Properties();
        settings.putAll(Map.of(
            "application.id", output,
            "bootstrap.servers", brokers,
            "processing.guarantee", "exactly_once_v2",
            "commit.interval.ms", 1000,
            "num.stream.threads", Runtime.getRuntime().availableProcessors(),
            "statestore.cache.max.bytes", 64L << 20,
            "consumer.max.poll.records", 5000,
            "producer.batch.size", 256 << 10,
            "producer.transaction.timeout.ms", 60_000));
        Duration before;
        long began;
        try (KafkaStreams job = new KafkaStreams(builder.build(), settings)) {
            job.start();
            while (done.sum() == 0) {
                pause(job);
            }
            before = cpu();
            began = System.currentTimeMillis();
            while (done.sum() < events) {
                pause(job);
            }
        }
        System.out.printf("%s %d %d%n", AppInfoParser.getVersion(), cpu().minus(before).toMillis(), System.currentTimeMillis() - began);
    }

    private static void pause(KafkaStreams job) throws InterruptedException {
        if (!job.state().isRunningOrRebalancing()) {
            throw new IllegalStateException("the job is in the state " + job.state());
        }
        Thread.sleep(20);
    }

    private static void sendItems(String brokers, String topic) throws Exception {
        try (KafkaProducer<Long, String> producer =
                new KafkaProducer<>(Map.of("bootstrap.servers", brokers), new LongSerializer(), new StringSerializer())) {
            Files.readAllLines(Path.of(System.getProperty("items"))).stream().skip(1).map(line -> line.split(","))
                .forEach(fields -> producer.send(new ProducerRecord<>(topic, Long.parseLong(fields[0]), fields[1])));
        }
    }

    private static Duration cpu() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }
}
