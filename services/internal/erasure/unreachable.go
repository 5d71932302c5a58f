package erasure

// Servers says which of the stores are not embedded.
type Servers struct{ Kafka, HDFS, S3, ClickHouse, Redis bool }

// unreachable lists the places outside Tideline's stores that may have copies.
func (e *Eraser) unreachable(sources []holder) (places []string) {
	add := func(applies bool, place string) {
		if applies {
			places = append(places, place)
		}
	}
	for _, s := range sources {
		add(s.Topic != "", "your topic "+s.Topic+", from which events are read")
	}
	for _, t := range e.Env.Project.Tables {
		add(t.Publish != "" && t.PublishKey == nil, "your topic "+t.Publish+", and whatever has read it")
		add(t.Publish != "" && t.PublishKey != nil, "your topic "+t.Publish+" until it is compacted, and whatever has read it")
	}
	add(e.Servers.HDFS, "the snapshots of HDFS")
	add(e.Servers.S3, "the old versions and replicas of objects, if the bucket keeps any")
	add(e.Servers.ClickHouse, "the query log of ClickHouse, and tables that you have filled from its views")
	add(e.Servers.Redis, "the dump and append-only files of Redis, until it writes them again")
	add(e.Servers.Kafka, "the data folders of Tideline processes that are stopped, until they start")
	return append(places,
		"backups of the stores", "the files that were loaded, and the systems that sent the events",
		"answers, exports and alerts that have been delivered, and what the server has printed")
}
