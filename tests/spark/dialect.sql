SET hoodie.spark.sql.insert.into.operation = upsert;
CREATE TABLE sql_trips (id BIGINT, city STRING, ts BIGINT, rider STRING, fare DECIMAL(10, 2), km DOUBLE)
USING hudi TBLPROPERTIES (type = 'cow', primaryKey = 'id', orderingFields = 'ts') PARTITIONED BY (city);
INSERT INTO sql_trips VALUES (1, 10, 'ann', 12.5, 3.2, 'oslo'), (2, 10, 'bo''b', 4, NULL, 'oslo'),
  (3, 10, 'c\'y', 30.255, 9.9, 'lima'), (4, 10, NULL, 7.75, CAST('NaN' AS DOUBLE), 'rome'), (5, 10, 'e_f', NULL, 1e2, 'lima');
INSERT INTO sql_trips SELECT 1, 20, 'ann', 14, 3.2, 'oslo' UNION ALL SELECT 3, 5, 'late', 99, 0, 'lima'
  UNION ALL SELECT 6, 1, 'first', 1, 1, 'oslo' UNION ALL SELECT 6, 2, 'second', 2, 2, 'oslo';
INSERT INTO sql_trips PARTITION (city = 'kyiv') SELECT id + 100, 1, concat('r', id), id * 1.5, id / 4 FROM range(6);
UPDATE sql_trips SET fare = fare * 1.1, rider = upper(rider), ts = ts + 1 WHERE city = 'oslo' AND fare > 3;
UPDATE sql_trips SET ts = 0, rider = 'lowered' WHERE id = 3;
DELETE FROM sql_trips WHERE id % 2 = 1 AND city = 'kyiv';
SELECT city, count(*), count(rider), sum(fare), max(km), min(ts) FROM sql_trips GROUP BY city;
SELECT id FROM sql_trips WHERE km > 50 OR rider LIKE 'e\\_%';
SELECT id, row_number() OVER (ORDER BY fare, id), rank() OVER (PARTITION BY city ORDER BY km DESC) FROM sql_trips;
SHOW PARTITIONS sql_trips;

CREATE TABLE sql_events USING hudi TBLPROPERTIES (type = 'mor', primaryKey = 'id', preCombineField = 'ts')
AS SELECT id, ts, rider, CAST(fare AS DOUBLE) AS fare, 0 AS n FROM sql_trips WHERE id < 104;
UPDATE sql_events SET n = n + 1 + fare WHERE fare IS NOT NULL;
MERGE INTO sql_events t
USING (SELECT * FROM VALUES (1L, 30L, 'x', 1D, 7, 'u'), (2L, 30L, 'y', 2D, 8, 'd'), (3L, 30L, 'z', 3D, 9, 'skip'),
  (50L, 1L, 'new', 4D, 1, 'i'), (51L, 1L, 'no', 5D, 1, 'd') AS v(id, ts, rider, fare, n, op)) s
ON t.id = s.id
WHEN MATCHED AND s.op = 'd' THEN DELETE
WHEN MATCHED AND s.op = 'u' THEN UPDATE SET ts = s.ts, rider = s.rider, fare = s.fare * 2, n = s.n
WHEN NOT MATCHED AND s.op != 'd' THEN INSERT (id, ts, rider, fare, n) VALUES (s.id, s.ts, s.rider, s.fare, s.n);
MERGE INTO sql_events t
USING (SELECT * FROM VALUES (4L, 40L, 'older', 1D, 1), (4L, 41L, 'newer', 2D, 2), (5L, 1L, 'late', 3D, 3),
  (60L, 1L, 'new', 4D, 4) AS v(id, ts, rider, fare, n)) s
ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
MERGE INTO sql_trips t USING (SELECT id, ts, n, 'oslo' AS city FROM sql_events) e
ON t.id = e.id AND t.city = e.city
WHEN MATCHED AND e.n > t.km THEN UPDATE SET ts = e.ts, fare = t.fare + e.n;
DELETE FROM sql_events WHERE rider = 'second';
SELECT id, ts, rider, n FROM hudi_query('sql_events', 'snapshot');
SELECT id, ts, rider FROM hudi_query('sql_events', 'read_optimized') WHERE id < 50;
SELECT id, ts, n FROM hudi_table_changes('sql_events', 'latest_state', 'earliest');
CALL run_compaction(op => 'schedule', table => 'sql_events', options => 'hoodie.compact.inline.max.delta.commits=1');
CALL run_compaction(op => 'run', table => 'sql_events');
SELECT id, ts, rider, n FROM hudi_query('sql_events', 'read_optimized');
SELECT Action, State, count(*) FROM hudi_query_timeline('sql_events') GROUP BY Action, State;
SELECT t.city, sum(e.n) FROM sql_trips t JOIN sql_events e ON t.id = e.id GROUP BY t.city HAVING count(*) > 1;
SELECT id FROM sql_trips LEFT ANTI JOIN sql_events USING (id);

ALTER TABLE sql_events ADD COLUMNS (tags ARRAY<STRING>, seen TIMESTAMP);
INSERT INTO sql_events VALUES (70, 1, 'tagged', 1.5, 2.9, array('a', 'b'), TIMESTAMP '2025-02-14 10:00:00.123456+01:00');
SELECT id, tags[0], tags[n - 1], element_at(tags, 1), size(tags), hour(seen) FROM sql_events WHERE seen IS NOT NULL;
SELECT id, tag FROM sql_events LATERAL VIEW explode(tags) x AS tag;

CREATE TABLE sql_days (id INT, place STRUCT<lat: DOUBLE, name: STRING>, marks MAP<STRING, INT>, raw BINARY, ok BOOLEAN, day DATE)
USING hudi OPTIONS (primaryKey 'id') PARTITIONED BY (zone STRING, shift STRING);
INSERT INTO sql_days VALUES (1, named_struct('lat', 1.5, 'name', 'a'), map('k', 1), X'00ff', true, DATE '2025-01-01', 'n', 'am'),
  (2, NULL, NULL, NULL, false, DATE '2025-01-01', 'n', 'pm'), (3, named_struct('lat', 2, 'name', 'b'), map('j', 2), X'', NULL, DATE '2025-01-02', 's', 'am');
SELECT id, place.name, marks['k'], date_add(day, 31), datediff(day, DATE '2024-12-25'), year(day) FROM sql_days;
INSERT OVERWRITE sql_days PARTITION (zone = 'n', shift) SELECT 4, NULL, NULL, NULL, true, NULL, 'night';
INSERT OVERWRITE TABLE sql_days PARTITION (zone = 's', shift = 'am') SELECT 5, struct(3D, 'c'), NULL, NULL, true, NULL;
ALTER TABLE sql_days DROP PARTITION (zone = 's', shift = 'am');
INSERT OVERWRITE sql_days SELECT 6, NULL, map('z', 0), NULL, false, DATE '2025-03-01', 'w', 'am';

RESET hoodie.spark.sql.insert.into.operation;
CREATE TABLE sql_log (id INT, note STRING) USING hudi;
INSERT INTO sql_log VALUES (1, 'a'), (1, 'a'), (2, 'bb'), (3, NULL);
DELETE FROM sql_log WHERE length(note) = 2;
INSERT INTO sql_log (note, id) SELECT rider, id FROM sql_trips WHERE city = 'lima';
INSERT INTO sql_log SELECT '8' AS note, 9 AS id;

CALL run_clustering(table => 'sql_trips', order => 'fare');
CREATE TEMPORARY VIEW sql_dear AS SELECT id, fare FROM sql_trips WHERE fare > 7;
WITH mean AS (SELECT CAST(avg(fare) AS INT) AS whole FROM sql_dear) SELECT id, whole FROM sql_dear, mean;
SELECT CAST(2.7 AS INT), CAST(-2.7D AS BIGINT), CAST('2.7' AS INT), CAST('x' AS INT), 7 / 2, 7 DIV 2, -7 % 3, 1 / 0,
  CAST(2.5 AS DECIMAL), round(2.5), concat('a', NULL), "text", NULL <=> NULL, substring('parka', 2, 3),
  split('a,b', ',')[1], coalesce(NULL, 2), if(1 > 2, 'y', 'n'), regexp_replace('aXbX', 'X', '-');
SELECT col2 FROM VALUES (1, 'a'), (NULL, 'b') ORDER BY col1 LIMIT 1;
