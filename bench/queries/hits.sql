-- A month of page hits. Most columns are skewed: draw(i, salt, n, k) gives 0 to n-1, and favours low numbers more as k grows.
CREATE MACRO draw(i, salt, n, k) AS floor(n * pow(hash(i * 64 + salt) % 1000000007 / 1000000007, k))::BIGINT;
CREATE MACRO wide(x) AS (hash(x) >> 1)::BIGINT;
CREATE MACRO page(x) AS 'https://' || CASE WHEN x % 997 = 5 THEN 'www.search' ELSE 'site' || x % 5003 END
  || '.example/catalogue/' || x % 211 || '/' || md5(x::TEXT)[:12 + x % 20];
CREATE MACRO words(x) AS ['red', 'cheap', 'used', 'зимние', 'best'][1 + x % 5] || ' ' || md5(x::TEXT)[:6] || ' '
  || ['shoes', 'flights', 'recipes', 'шины', 'weather', 'films', 'maps'][1 + x % 7];
CREATE VIEW hits AS
WITH drawn AS (
  SELECT i, draw(i // 3, 1, $ROWS // 5, 2) AS person, draw(i, 2, $ROWS // 3, 4) AS target, draw(i, 3, $ROWS // 3, 4) AS source
  FROM range($ROWS) AS rows(i)
)
SELECT
  to_timestamp(1772323200 + i * (31 * 86400) // $ROWS) AS seen_at,
  wide(i) AS hit,
  wide(person) AS visitor,
  draw(person, 4, 2000000000, 1) AS address,
  draw(i // 3, 5, 6000, 6) AS site,
  draw(person, 6, 4000, 5) AS region,
  CASE WHEN draw(i, 7, 100, 1) = 0 THEN 1 + draw(i, 8, 18, 3) ELSE 0 END AS ad,
  CASE WHEN draw(i, 9, 8, 1) = 0 THEN 1 + draw(i, 10, 40, 6) ELSE 0 END AS engine,
  draw(i, 11, 11, 2) - 1 AS origin,
  320 + 16 * draw(person, 12, 140, 1) AS screen,
  300 + 8 * draw(person, 13, 200, 2) AS width,
  200 + 8 * draw(person, 14, 100, 2) AS height,
  CASE WHEN person % 17 = 1 THEN 1 + draw(person, 15, 40, 4) ELSE 0 END AS maker,
  CASE WHEN person % 17 = 1 THEN 'model ' || draw(person, 16, 160, 4) ELSE '' END AS phone,
  CASE WHEN draw(i, 9, 8, 1) = 0 THEN words(draw(i, 17, $ROWS // 10, 3)) ELSE '' END AS phrase,
  page(target) AS url,
  words(target // 2) || CASE WHEN target % 499 = 7 THEN ' - Search' ELSE ' - the catalogue of things to buy' END AS title,
  CASE WHEN draw(i, 18, 5, 1) = 0 THEN '' ELSE page(source) END AS referrer,
  wide(target) AS url_hash,
  wide(source) AS referrer_hash,
  (draw(i, 19, 15, 1) = 0)::BIGINT AS refresh,
  (draw(i, 20, 20, 1) = 0)::BIGINT AS link,
  (draw(i, 21, 200, 1) = 0)::BIGINT AS download,
  (draw(i, 22, 12, 1) = 0)::BIGINT AS bounce
FROM drawn
