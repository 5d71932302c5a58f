-- The 43 shapes of ClickBench's queries, in its order, with ties broken. ${COMMON} is the commonest value of each hashed column.
SELECT count(*) FROM ods_hits;
SELECT count(*) FROM ods_hits WHERE ad <> 0;
SELECT sum(ad), count(*), avg(screen) FROM ods_hits;
SELECT avg(visitor) FROM ods_hits;
SELECT count(DISTINCT visitor) FROM ods_hits;
SELECT count(DISTINCT phrase) FROM ods_hits;
SELECT min(seen_at), max(seen_at) FROM ods_hits;
SELECT ad, count(*) AS n FROM ods_hits WHERE ad <> 0 GROUP BY 1 ORDER BY n DESC, 1;
SELECT region, count(DISTINCT visitor) AS n FROM ods_hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT region, sum(ad), count(*) AS n, avg(screen), count(DISTINCT visitor) FROM ods_hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT phone, count(DISTINCT visitor) AS n FROM ods_hits WHERE phone <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT maker, phone, count(DISTINCT visitor) AS n FROM ods_hits WHERE phone <> '' GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;
SELECT phrase, count(*) AS n FROM ods_hits WHERE phrase <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT phrase, count(DISTINCT visitor) AS n FROM ods_hits WHERE phrase <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT engine, phrase, count(*) AS n FROM ods_hits WHERE phrase <> '' GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;
SELECT visitor, count(*) AS n FROM ods_hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT visitor, phrase, count(*) AS n FROM ods_hits GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;
SELECT visitor, phrase, count(*) FROM ods_hits GROUP BY 1, 2 ORDER BY 1, 2 LIMIT 10;
SELECT visitor, extract(minute FROM seen_at) AS m, phrase, count(*) AS n FROM ods_hits GROUP BY 1, 2, 3 ORDER BY n DESC, 1, 2, 3 LIMIT 10;
SELECT visitor FROM ods_hits WHERE visitor = ${COMMON};
SELECT count(*) FROM ods_hits WHERE url LIKE '%search%';
SELECT phrase, min(url), count(*) AS n FROM ods_hits WHERE url LIKE '%search%' AND phrase <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT phrase, min(url), min(title), count(*) AS n, count(DISTINCT visitor) FROM ods_hits
WHERE title LIKE '%Search%' AND url NOT LIKE '%.search.%' AND phrase <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT * FROM ods_hits WHERE url LIKE '%search%' ORDER BY seen_at, hit LIMIT 10;
SELECT phrase FROM ods_hits WHERE phrase <> '' ORDER BY seen_at, hit LIMIT 10;
SELECT phrase FROM ods_hits WHERE phrase <> '' ORDER BY phrase LIMIT 10;
SELECT phrase FROM ods_hits WHERE phrase <> '' ORDER BY seen_at, phrase LIMIT 10;
SELECT site, avg(strlen(url)) AS l, count(*) FROM ods_hits WHERE url <> '' GROUP BY 1 HAVING count(*) > 1000 ORDER BY l DESC, 1 LIMIT 25;
SELECT regexp_replace(referrer, '^https?://(?:www\.)?([^/]+)/.*$', '\1') AS host, avg(strlen(referrer)) AS l, count(*), min(referrer) FROM ods_hits
WHERE referrer <> '' GROUP BY 1 HAVING count(*) > 1000 ORDER BY l DESC, 1 LIMIT 25;
SELECT ${NINETY_SUMS} FROM ods_hits;
SELECT engine, address, count(*) AS n, sum(refresh), avg(screen) FROM ods_hits WHERE phrase <> '' GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;
SELECT hit, address, count(*) AS n, sum(refresh), avg(screen) FROM ods_hits WHERE phrase <> '' GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;
SELECT hit, address, count(*) AS n, sum(refresh), avg(screen) FROM ods_hits GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10;
SELECT url, count(*) AS n FROM ods_hits GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT 1 AS one, url, count(*) AS n FROM ods_hits GROUP BY 1, 2 ORDER BY n DESC, 2 LIMIT 10;
SELECT address, address - 1 AS a, address - 2 AS b, address - 3 AS c, count(*) AS n FROM ods_hits GROUP BY 1, 2, 3, 4 ORDER BY n DESC, 1 LIMIT 10;
SELECT url, count(*) AS n FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-01' AND seen_at < '2026-04-01' AND bounce = 0 AND refresh = 0 AND url <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT title, count(*) AS n FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-01' AND seen_at < '2026-04-01' AND bounce = 0 AND refresh = 0 AND title <> '' GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10;
SELECT url, count(*) AS n FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-01' AND seen_at < '2026-04-01' AND refresh = 0 AND link <> 0 AND download = 0
GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10 OFFSET 1000;
SELECT origin, engine, ad, CASE WHEN engine = 0 AND ad = 0 THEN referrer ELSE '' END AS came_from, url, count(*) AS n FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-01' AND seen_at < '2026-04-01' AND refresh = 0
GROUP BY 1, 2, 3, 4, 5 ORDER BY n DESC, 1, 2, 3, 4, 5 LIMIT 10 OFFSET 1000;
SELECT url_hash, date_trunc('day', seen_at) AS d, count(*) AS n FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-01' AND seen_at < '2026-04-01' AND refresh = 0 AND origin IN (-1, 6) AND referrer_hash = ${COMMON}
GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10 OFFSET 100;
SELECT width, height, count(*) AS n FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-01' AND seen_at < '2026-04-01' AND refresh = 0 AND bounce = 0 AND url_hash = ${COMMON}
GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10 OFFSET 100;
SELECT date_trunc('minute', seen_at) AS m, count(*) FROM ods_hits
WHERE site = 1 AND seen_at >= '2026-03-14' AND seen_at < '2026-03-16' AND refresh = 0 AND bounce = 0
GROUP BY 1 ORDER BY 1 LIMIT 10 OFFSET 1000;
