import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.util.concurrent.atomic.LongAdder;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.GlobalKTable;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;

/** The workloads of the same names, with their state in memory. Each counts in done the events that need no more work. */
final class Topologies {
    private static final Duration MINUTE = Duration.ofMinutes(1);
    /** In a replay one partition may run hours ahead of another. */
    private static final Duration GRACE = Duration.ofDays(1);
    private static final BigDecimal LARGE = BigDecimal.valueOf(400);
    private static final ObjectReader JSON = new ObjectMapper().readerFor(View.class);
    private static final Serde<Totals> TOTALS = Serdes.serdeFrom((topic, totals) -> totals.bytes(), (topic, bytes) -> Totals.of(bytes));

    private Topologies() {}

    record View(long event_id, long user_id, long item_id, long shop_id, String city, BigDecimal amount, String viewed_at) {
        static View of(byte[] json) {
            try {
                return JSON.readValue(json);
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }
    }

    record Totals(long views, long cents, long users) {
        static Totals of(byte[] bytes) {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new Totals(buffer.getLong(), buffer.getLong(), buffer.getLong());
        }

        byte[] bytes() {
            return ByteBuffer.allocate(3 * Long.BYTES).putLong(views).putLong(cents).putLong(users).array();
        }

        Totals plus(Totals other) {
            return new Totals(views + other.views, cents + other.cents, users + other.users);
        }
    }

    private static KStream<byte[], View> views(StreamsBuilder builder, String prefix) {
        return builder.stream(prefix + "views", Consumed.with(Serdes.ByteArray(), Serdes.ByteArray())).mapValues(View::of);
    }

    static void enrich(StreamsBuilder builder, String prefix, String output, LongAdder done) {
        GlobalKTable<Long, String> items = builder.globalTable(prefix + "items",
            Materialized.<Long, String>as(Stores.inMemoryKeyValueStore("items")).withKeySerde(Serdes.Long()).withValueSerde(Serdes.String()));
        views(builder, prefix)
            .peek((key, view) -> done.increment())
            .filter((key, view) -> view.amount().compareTo(LARGE) >= 0)
            .join(items, (key, view) -> view.item_id(),
                (view, category) -> view.viewed_at() + "," + view.event_id() + "," + view.user_id() + "," + category + "," + view.amount())
            .to(output, Produced.with(Serdes.ByteArray(), Serdes.String()));
    }

    static void minute(StreamsBuilder builder, String prefix, String output, LongAdder done) {
        builder.addStateStore(Stores.windowStoreBuilder(
            Stores.inMemoryWindowStore("seen", MINUTE.multipliedBy(3), MINUTE, false), Serdes.String(), Serdes.Boolean()));
        views(builder, prefix)
            .process(FirstSight::new, "seen")
            .groupByKey(Grouped.with(Serdes.String(), TOTALS))
            .windowedBy(TimeWindows.ofSizeAndGrace(MINUTE, GRACE))
            .aggregate(() -> new Totals(0, 0, 0), (city, one, all) -> {
                done.increment();
                return all.plus(one);
            }, Materialized.<String, Totals>as(Stores.inMemoryWindowStore("minutes", GRACE.plus(MINUTE), MINUTE, false))
                .withKeySerde(Serdes.String()).withValueSerde(TOTALS))
            .toStream()
            .map((group, totals) -> {
                String key = DateTimeFormatter.ISO_INSTANT.format(group.window().startTime()) + "," + group.key();
                return KeyValue.pair(key, key + "," + totals.views() + "," + BigDecimal.valueOf(totals.cents(), 2) + "," + totals.users());
            })
            .to(output, Produced.with(Serdes.String(), Serdes.String()));
    }

    /** Keys a view by its city, and counts its user once a minute there. The topic is partitioned by user, so this needs no shuffle. */
    private static final class FirstSight extends ContextualProcessor<byte[], View, String, Totals> {
        private WindowStore<String, Boolean> seen;

        @Override
        public void process(Record<byte[], View> record) {
            if (seen == null) {
                seen = context().getStateStore("seen");
            }
            View view = record.value();
            long time = Instant.parse(view.viewed_at()).toEpochMilli();
            long start = time - time % MINUTE.toMillis();
            String key = view.user_id() + view.city();
            boolean first = seen.fetch(key, start) == null;
            if (first) {
                seen.put(key, true, start);
            }
            context().forward(new Record<>(view.city(), new Totals(1, view.amount().movePointRight(2).longValue(), first ? 1 : 0), time));
        }
    }
}
