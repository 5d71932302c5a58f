sources:
  ods_hits:
    time: seen_at
    columns:
      seen_at: timestamp
      hit: bigint
      visitor: bigint
      address: bigint
      site: bigint
      region: bigint
      ad: bigint
      engine: bigint
      origin: bigint
      screen: bigint
      width: bigint
      height: bigint
      maker: bigint
      phone: text
      phrase: text
      url: text
      title: text
      referrer: text
      url_hash: bigint
      referrer_hash: bigint
      refresh: bigint
      link: bigint
      download: bigint
      bounce: bigint
