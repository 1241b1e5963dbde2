-- The changes whose messages are in messages.jsonl.xz. The connector takes its snapshot at the line "-- snapshot".
CREATE EXTENSION hstore;

CREATE TABLE large (
    id int PRIMARY KEY, city text, body text, raw bytea, doc jsonb, attrs hstore,
    words text[], ints int[], longs bigint[], uuids uuid[], blobs bytea[], docs jsonb[]);
CREATE TABLE typed (
    id uuid PRIMARY KEY, amount numeric, huge numeric, price numeric(8,2), prices numeric(10,2)[], day date, days date[],
    at timestamptz, wall timestamp, millis timestamp(3), clock time, raw bytea, ratio float8, small smallint, never text);
CREATE TABLE numbered (id numeric(12) PRIMARY KEY, v int);
CREATE TABLE keyless (msg text, n int);
ALTER TABLE keyless REPLICA IDENTITY FULL;

-- Without compression, each of these is large enough to be stored apart from its row.
ALTER TABLE large ALTER body SET STORAGE EXTERNAL, ALTER raw SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL,
    ALTER attrs SET STORAGE EXTERNAL, ALTER words SET STORAGE EXTERNAL, ALTER ints SET STORAGE EXTERNAL,
    ALTER longs SET STORAGE EXTERNAL, ALTER uuids SET STORAGE EXTERNAL, ALTER blobs SET STORAGE EXTERNAL,
    ALTER docs SET STORAGE EXTERNAL;
CREATE FUNCTION large_row(id int, n int) RETURNS large LANGUAGE sql AS $$
    SELECT id, 'oslo', text, text::bytea, to_jsonb(text), hstore('k', text), ARRAY[text], array_fill(n, '{600}'),
        array_fill(n::bigint, '{300}'), array_fill(lpad(n::text, 32, '0')::uuid, '{150}'), ARRAY[text::bytea],
        ARRAY[to_jsonb(text)]
    FROM repeat(n || ',', 1200) AS text $$;
INSERT INTO large SELECT * FROM large_row(1, 1);
INSERT INTO large SELECT * FROM large_row(2, 2);

-- snapshot

UPDATE large SET city = 'lima' WHERE id = 1;
UPDATE large SET id = 100 WHERE id = 2;
INSERT INTO large SELECT * FROM large_row(2, 3);
UPDATE large SET city = 'rome' WHERE id = 2;
UPDATE large SET id = 200 WHERE id = 100;

INSERT INTO typed VALUES ('7bc5e479-7109-407f-976a-f1d41dee53db', 1.2345, -1e40, 1.25, '{1.5,NULL,-2.25}', '2020-01-01',
    '{2020-01-01,1969-12-31}', '2025-01-01 02:00+02', '2025-01-01 00:00:00.000001', '2025-01-01 00:00:00.001', '10:00:01',
    'hi', 0.5, 1);
INSERT INTO typed (id, day, at, wall, millis, clock, ratio) VALUES
    ('00000000-0000-0000-0000-000000000001', 'infinity', 'infinity', 'infinity', 'infinity', '24:00', 'infinity'),
    ('00000000-0000-0000-0000-000000000002', '-infinity', '-infinity', '-infinity', '-infinity', '00:00', '-infinity');
ALTER TABLE typed ALTER price TYPE numeric(14,3), ALTER small TYPE bigint;
INSERT INTO typed (id, price, small) VALUES ('00000000-0000-0000-0000-000000000003', 12345678901.125, 9999999999);

INSERT INTO numbered VALUES (1, 1), (2, 2), (3, 3);
UPDATE numbered SET v = 20 WHERE id = 2;
DELETE FROM numbered WHERE id = 1;

INSERT INTO keyless VALUES ('a', 1), ('b', 2);
UPDATE keyless SET msg = 'c' WHERE n = 1;
DELETE FROM keyless WHERE n = 2;
