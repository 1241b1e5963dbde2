"""Whole queries: names, joins, grouping, set operations, subqueries, pivots and ordering."""

from . import Ordered, Template

SORTS = {
    "set_operation": ["UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"],
    "join": ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"],
    "direction": ["", "DESC", "ASC NULLS LAST", "DESC NULLS FIRST"],
    "scalar": ["{number}", "{number_text}", "{datetime}", "{boolean}"],
}

TEMPLATES = [
    Template("SELECT {atom*:a} FROM {rows} ORDER BY {atom*:a} {direction!}, id", ordered=True, cases=20),
    Template("SELECT {number} {set_operation!} SELECT {number}", cases=16, gives_keys=True),
    Template("SELECT {scalar} UNION ALL SELECT {scalar}", cases=12),
    Template("SELECT * FROM VALUES ({scalar!}), ({scalar!})", cases=16),
    Template("SELECT DISTINCT {atom*} FROM {rows}", cases=10, gives_keys=True),
    Template("SELECT {atom*:a}, count(*) FROM {rows} GROUP BY 1", cases=10, gives_keys=True),
    Template(
        "SELECT * FROM VALUES ({number!}) a(x) {join!} JOIN VALUES ({number|number_text!}) b(y) ON x = y", cases=12
    ),
    Template("SELECT * FROM VALUES ({number!}) a(x) {join!} JOIN VALUES ({number!}) b(x) USING (x)", cases=12),
    Template("SELECT {scalar} IN (SELECT * FROM VALUES ({scalar!}))", cases=12),
    Template("SELECT id FROM {rows} WHERE {number*} NOT IN (SELECT * FROM VALUES ({number!}))"),
]

EXAMPLES = []

_T = "VALUES (1, 'a', 10), (1, 'b', 20), (2, 'a', NULL), (NULL, NULL, 40) t(k, g, v)"
_U = "VALUES (1, 'x'), (3, 'y'), (NULL, 'z') u(k, w)"
_CHAIN = ", ".join(f"CASE WHEN a{n} > 15 THEN a{n} - 1 ELSE a{n} + 2 END AS a{n + 1}" for n in range(12))

QUERIES = [
    "SELECT - -2147483648",
    "SELECT CASE WHEN NULL THEN 1 END",
    "SELECT min_by(x, id) FROM VALUES (1, CAST('-0.0' AS FLOAT)), (2, CAST(0 AS FLOAT)) t(id, x)",
    "SELECT approx_percentile(x, 0.1) FROM VALUES (CAST('NaN' AS FLOAT)), (CAST(0.001 AS FLOAT)) t(x)",
    "SET TIME ZONE 'America/Los_Angeles'; SELECT nullif(TIMESTAMP '2024-11-03 01:30:00',"
    " TIMESTAMP '2024-11-03 01:30:00') IN (SELECT TIMESTAMP '2024-01-01')",
    # Which of a column and an alias a name means.
    f"SELECT v AS k, k + 1 AS j FROM {_T}",
    f"SELECT v + 1 AS w, w * 2 FROM {_T}",
    f"SELECT k + 1 AS k, count(*) FROM {_T} GROUP BY k",
    f"SELECT k % 2 AS m, sum(v) FROM {_T} GROUP BY m",
    f"SELECT k, sum(v) AS v FROM {_T} GROUP BY k HAVING v > 30",
    f"SELECT k, sum(v) AS v FROM {_T} GROUP BY k HAVING sum(v) > 30",
    f"SELECT k + 1 AS k FROM {_T} GROUP BY k HAVING k = 2",
    f"SELECT -v AS v FROM {_T} WHERE v > 10",
    Ordered(f"SELECT -v AS v FROM {_T} ORDER BY v"),
    Ordered(f"SELECT -v AS v FROM {_T} ORDER BY v + 1"),
    Ordered(f"SELECT -v AS v FROM {_T} ORDER BY t.v"),
    Ordered(f"SELECT g FROM {_T} ORDER BY v DESC"),
    Ordered(f"SELECT k, -sum(v) AS v FROM {_T} GROUP BY k ORDER BY max(t.v)"),
    Ordered(f"SELECT g, k FROM {_T} ORDER BY ALL DESC"),
    Ordered(f"SELECT v FROM {_T} ORDER BY v DESC LIMIT 2 OFFSET 1"),
    Ordered(f"SELECT 2 AS c, v FROM {_T} ORDER BY c, 2 DESC"),
    f"SELECT K, T.G FROM {_T}",
    f"SELECT k FROM {_T} JOIN {_U} ON t.k = u.k",
    "SELECT s.a, s.*, t.s.b FROM VALUES (named_struct('a', 1, 'b', 2)), (NULL) t(s)",
    "SELECT t.a FROM VALUES (1, named_struct('a', 2)) t(a, t)",
    # Grouping
    f"SELECT k, g, sum(v), grouping(k), grouping_id() FROM {_T} GROUP BY ROLLUP (k, g)",
    f"SELECT k, g, sum(v) FROM {_T} GROUP BY k, g WITH CUBE",
    f"SELECT k, g, count(*) FROM {_T} GROUP BY k, ROLLUP (g)",
    f"SELECT k, g, count(*) FROM {_T} GROUP BY GROUPING SETS ((k), (k, g), ())",
    f"SELECT k, g, count(*) FROM {_T} GROUP BY k, g GROUPING SETS ((k), (g))",
    f"SELECT k + 1, sum(k) FROM {_T} GROUP BY ROLLUP (k)",
    f"SELECT k, count(*) FROM {_T} WHERE false GROUP BY ROLLUP (k)",
    f"SELECT k, count(*) FROM {_T} WHERE v > 99 GROUP BY GROUPING SETS ((k), ())",
    f"SELECT k, g, sum(v) FROM {_T} GROUP BY ALL",
    f"SELECT 1, count(*) FROM {_T} WHERE v > 99 GROUP BY ALL",
    f"SELECT 1, count(*) FROM {_T} WHERE v > 99 GROUP BY 1",
    f"SELECT count(*), sum(v) FROM {_T} WHERE v > 99",
    f"SELECT count(*) FROM {_T} GROUP BY 'a'",
    f"SELECT 1 FROM {_T} HAVING count(*) > 1",
    f"SELECT g, v FROM {_T} GROUP BY g",
    f"SELECT k, sum(sum(v)) OVER (ORDER BY k) FROM {_T} GROUP BY k",
    f"SELECT k, row_number() OVER (ORDER BY k) FROM {_T} GROUP BY k HAVING k > 1",
    "SELECT x, count(*) FROM VALUES (0.0D), (-0.0D), (double('NaN')), (double('NaN')) t(x) GROUP BY x",
    "SELECT DISTINCT x FROM VALUES (-0.0D) t(x)",
    # Generators beside windows, and long chains of aliases
    "SELECT explode(array(1, 2, 3)), count(*) OVER ()",
    "SELECT id, posexplode(array(5, 6)), sum(id + 1) OVER (ORDER BY id) FROM range(3) WHERE id > 0",
    f"SELECT explode(collect_set(k)), count(*) OVER () FROM {_T}",
    f"SELECT v AS a0, {_CHAIN}, t.* FROM {_T} WHERE k > 0",
    Ordered(f"SELECT v AS a0, {_CHAIN}, rank() OVER (ORDER BY v) FROM {_T} ORDER BY a12, g"),
    # The names of results without an alias
    f"SELECT `count(1)`, `sum(v)`, `(max(k) + 1)`, `count(DISTINCT g)` FROM "
    f"(SELECT count(*), SUM(t.v), max(k) + 1, count(DISTINCT g) FROM {_T})",
    f"SELECT `a`, `concat(g, -)`, `((k * 2) > 1)`, `scalarsubquery()` FROM "
    f"(SELECT 'a', concat(g, '-'), (k * 2) > 1, (SELECT 1) FROM {_T})",
    f"SELECT `a_count(1)`, `a_max(v)` FROM {_T} PIVOT (count(*), max(v) FOR g IN ('a'))",
    f"SELECT IDENTIFIER('t.k') FROM {_T}",
    # Joins
    f"SELECT /*+ BROADCAST(u), REPARTITION(3) */ * FROM {_T} JOIN {_U} USING (k)",
    *(
        f"SELECT a.*, b.*, c.*, * FROM VALUES (1, 7, 3) a(i, k, j) {side} JOIN VALUES (2, 7) b(h, k) USING (k) "
        f"{side} JOIN VALUES (4, 3) c(m, j) USING (j)"
        for side in ("INNER", "LEFT", "RIGHT", "FULL")
    ),
    "SELECT a.* FROM VALUES (1, 7) a(i, k) SEMI JOIN VALUES (7) b(k) USING (k)",
    f"SELECT * FROM {_T} NATURAL JOIN {_U}",
    f"SELECT k, t.k, u.k FROM {_T} FULL JOIN {_U} USING (k)",
    f"SELECT u.*, t.* FROM {_T} RIGHT JOIN {_U} USING (k)",
    f"SELECT * FROM {_T} JOIN {_U} ON t.k <=> u.k",
    f"SELECT * FROM {_T} LEFT ANTI JOIN {_U} USING (k)",
    f"SELECT * FROM {_T} LEFT JOIN {_U} ON t.k < u.k AND v > 10",
    f"SELECT count(*) FROM {_T} JOIN {_U}",
    f"SELECT * FROM range(2), {_T} RIGHT JOIN {_U} ON t.k = u.k",
    f"SELECT * FROM {_T}, LATERAL (SELECT v + 1 AS n)",
    f"SELECT k, e FROM {_T} LATERAL VIEW OUTER explode(if(k = 1, array(v, 0), NULL)) x AS e",
    # Subqueries and common tables
    f"SELECT k, (SELECT count(*) FROM {_U} WHERE u.k = t.k) FROM {_T}",
    f"SELECT k FROM {_T} WHERE k NOT IN (SELECT k FROM {_U})",
    f"SELECT k FROM {_T} WHERE (k, g) NOT IN (SELECT k, w FROM {_U})",
    f"SELECT k FROM {_T} WHERE (k, g) IN (SELECT k, 'a' FROM {_U})",
    f"SELECT k FROM {_T} WHERE NOT EXISTS (SELECT 1 FROM {_U} WHERE u.k = t.k)",
    f"SELECT k, k IN (SELECT k FROM {_U}), k NOT IN (SELECT k FROM {_U}) FROM {_T}",
    f"SELECT k FROM {_T} WHERE NOT (k IN (SELECT k FROM {_U}) OR v > 15)",
    f"SELECT (SELECT k FROM {_U})",
    f"SELECT (SELECT k FROM {_U} WHERE k > 9)",
    "WITH a(x) AS (SELECT 1), b AS (SELECT x + 1.5 AS x FROM a) SELECT * FROM a UNION ALL SELECT * FROM b",
    "SELECT * FROM (SELECT 1 AS a, 2 AS a)",
    "SELECT * FROM range(10, 0, -4)",
    # Set operations
    "SELECT 1 UNION SELECT 2 INTERSECT SELECT 2",
    "SELECT 1 UNION ALL SELECT 1 EXCEPT SELECT 2",
    "SELECT 1 EXCEPT SELECT 1 INTERSECT SELECT 2",
    "SELECT 1 UNION ALL SELECT 2.5 UNION ALL SELECT 'a'",
    f"SELECT k FROM {_T} EXCEPT ALL SELECT k FROM {_U}",
    Ordered(f"SELECT k FROM {_T} UNION SELECT k FROM {_U} ORDER BY k DESC LIMIT 3"),
    # Pivots
    f"SELECT * FROM {_T} PIVOT (sum(v) FOR g IN ('a', 'b' AS bee, 'c', NULL))",
    f"SELECT * FROM {_T} PIVOT (count(*) AS n, max(v) AS most FOR g IN ('a', 'c'))",
    f"SELECT * FROM {_T} PIVOT (sum(v) FOR (k, g) IN ((1, 'a') AS x, (2, 'b') AS y))",
    f"SELECT * FROM {_T} PIVOT (max(g) FOR k IN (1, 2))",
    f"SELECT * FROM {_T} UNPIVOT (x FOR name IN (k, v AS value))",
    f"SELECT * FROM {_T} UNPIVOT INCLUDE NULLS ((x, y) FOR name IN ((k, v), (v, k) AS back))",
]
