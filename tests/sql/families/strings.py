"""Functions of text and bytes, patterns, URLs, JSON and digests."""

from . import Template


def texts(*values):
    """String literals that hold exactly these characters, and a null."""
    escapes = {"\\": "\\\\", "'": "\\'"}
    spelt = (
        "".join(escapes.get(c, c) if c.isprintable() and c != "{" else f"\\u{ord(c):04X}" for c in value)
        for value in values
    )
    return [*(f"'{value}'" for value in spelt), "CAST(NULL AS STRING)"]


def words(text):
    return texts(*text.split())


DOCUMENTS = (
    '{"a":1,"b":"x"}',
    ' { "a" : { "b" : [1, 2.50, {"c": null}] }, "b": true }\n',
    '{"a":[{"b":1},{"b":"é😀"},{"c":2},null],"b":[]}',
    '{"a":[{"b":[1,2]},{"b":[]},{"b":[[3]]}],"a b":"\\u0041\\n\\/"}',
    '{"a":[{"b":"only"}],"b":{"x":1,"y":null}}',
    '{"a":null,"b":""}',
    '{"a":null,"a":2,"b":{"c":1},"b":{"d":2}}',
    '{"a":1e2,"b":[1e7,0.00001,12345678.5,-0,-0.0,1e999]}',
    '{"a":12345678.9,"b":0.0001}',
    '{"a":123456789012345678901234567890,"b":0.12345678901234567891}',
    '{"a":3000000000,"b":"1,000.55"}',
    '{"a":"12","b":"NaN"}',
    '{"a":[1,"x",3],"b":2}',
    '{"a":[1,null,3],"b":{"x":"y","z":1}}',
    '{"a":"2024-02-29","b":"2024-01-02T03:04:05.123Z"}',
    '{"a":"2024-01-02 03:04:05","b":1700000000}',
    '{"A":1,"b":false,"c":{"a":[[1],[2,[3]]]}}',
    "{'a':'it\\'s \"x\"','b':[1]}",
    '{"a":"it\'s","b":"a,]"}',
    '{"a":1} x',
    '{"a":1,}',
    '{"a":1,"b":x}',
    '{"a":1,"b":{"c":"cut',
    '{"a":NaN,"b":-Infinity}',
    '{"a":"line\nbreak, and more","b":1}',
    '{"a":"C:\\directory","b":1}',
    '{"a":01}',
    "{a:1}",
    "{}",
    "[]",
    "[1,2,3]",
    '[1,null,"a",[2,[3]],{"a":1}]',
    '[{"a":1},{"a":"x","b":2},null]',
    "[[1,2],[],[3]]",
    '["a"]',
    "[1,2,]",
    '"text"',
    "1.50",
    "null",
    "",
    " ",
    "abc",
)

URLS = """
    http://example.org/a/b?x=1&y=2#top https://ada:pw@www.example.org:8080/p%20q?y=&x=a%26b http://example.org
    http://example.org? http://example.org/#? //example.org/a /a/b?x=1 a/b:c a:b mailto:ada@example.org?x=1
    file:///tmp/a http://under_score.example/a http://192.0.2.1:80/ http://192.0.2.256/
    http://[2001:db8::1]:80/a?x=[1] http://[1:2]/ http://[::ffff:192.0.2.1]/ http://é.example/é?x=é
    http://example.org/a|b http://example.org/%zz http:// http: ://a ?x=1 #a#b http://a@b@c/ http://@example.org:/
    http://example.org:port/ http://-a.example/ http://a.1/ http://7/ http://example.org./ 1a:b http://example.org/[a]
    s3a://bucket/k=v/x.parquet http://?x=1 example.org/a?ax=1&x=2 http://[::1
"""

SORTS = {
    "text": ["{string}", "{string}", "{odd_text}"],
    "odd_text": texts(
        *("aaa", "a::b:::c", "abab ab", "x1 y22,z333", "ab\n", "a\r\nb\r\n", "a\nb", "\u00a0a\t", "e\u0301a", "a\0b"),
        *("Ashcraft", "Tymczak", "pfister", "o'Neil-mc DONALD", "caf\u00e9 ab", "k:1,j:2:3,m", "79927398713", "0"),
    ),
    "cased_text": texts(
        "ΟΔΟΣ ΣΑΣ.", "Σ", "ΑΣ-Β ΑΣ1", "İSTANBUL ıi", "ﬁne ŉ", "ǆ Ǆa", "ßa ẞ", "ᾳ ᾀ", "აბ", "𐐨𐐀", "ÀÉ µÿ"
    ),
    "part": texts("", " ", "a", "b", "ab", "aa", ",", ".", "::", "é", "😀", "bc", "a\0"),
    "bytes": ["{binary}", "X'FF00'", "X'E282'", "X'EDA08061'", "X'0102030405'", "X'FEFF00E9'"],
    "like_pattern": texts(
        "", "%", "a%", "_", "%b_", "%B%", "a_b", "%\\%%", "\\%\\_", "a\\\\b", "%é", "___", "%_%c", "a%c"
    ),
    "hash_pattern": texts("#%#_", "a\\b", "%##", "a%", "#%\\"),
    "regex": [
        *words(r"(a)(b)? ([a-c]+) (\d+) ^(.)(.*)$ (b)$ (\s+) (\w+)\s(\w+) (?i)(A|É) (.) \b(\w) (a*) (a|ab)(c|bcd)?"),
        *words(r"(?m)^(.) (?m)(.)$ (?s)(.+) ([^a-z&&[^,]]) (\p{L}+) (\p{Punct}) (?<x>a)\k<x> (.)\1 (a)(?=b) (?<!a)(b)"),
        *words(r"(\Q.\E) (a++)b (\.|,) ^(a*) (\S+?)\z (\R) (\u00e9|\x{1F600}) (\d{2,})"),
    ],
    "separator": texts(
        ",", "", " ", ":", "\\.", "\\s+", "[,:]", "ab", "b*", "(?=b)", "\\|", "|", "^a", "$", "\\b", "a|b"
    ),
    "replacement": texts("", "-", "$1", "[$0]", "$10", "\\$1", "\\\\", "é"),
    "base64": texts(
        "", "YQ==", "YQ", "YWI=", "YWI", "YWJj", "YW\r\nJj", " YQ== ", "Y*Q", "/+8=", "YQ=", "a", "YQ==YQ=="
    ),
    "hex_text": texts("", "61", "aBc", "0g", " 61"),
    "charset": words("UTF-8 utf-8 US-ASCII ISO-8859-1 UTF-16 UTF-16BE UTF-16LE"),
    "url": [*words(URLS), *texts("", "http://example.org/a b")],
    "url_part": words("HOST HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO host"),
    "url_key": words("x y z"),
    "encoded_url": texts("", "a+b%20c", "%C3%A9%2B", "%ff%C3a", "é", "%00", "100%"),
    "json": texts(*DOCUMENTS),
    "json_path": [
        *words(
            "$ $.a $.a $.b $.a.b $.a.b[1] $.a.b[2].c $.b.d $.b[0] $[0] $[1] $[4].a $['a'] $.a[*] $.a[*].b $[*] $[*].a"
        ),
        *words("$[*][*] $.a[*].b[*] $[0][*] $.c.a[*][0] $.* a $. $[-1] $..a $.A"),
        *texts("$['a b']", "$.a b", "$. a"),
    ],
    "json_type": [
        *("INT", "BIGINT", "SMALLINT", "STRING", "STRING", "DOUBLE", "FLOAT", "BOOLEAN", "DECIMAL(10,1)"),
        *("DATE", "TIMESTAMP", "TIMESTAMP_NTZ"),
        *("DECIMAL(38,20)", "ARRAY<INT>", "ARRAY<STRING>", "ARRAY<DOUBLE>", "MAP<STRING,STRING>", "MAP<STRING,INT>"),
        *("STRUCT<a: INT, b: STRING>", "STRUCT<b: ARRAY<STRING>>", "ARRAY<STRUCT<b: INT>>"),
    ],
    "text_format": words("%s <%5s> %-5s| %S %.2s %b %1$s%<s%%%n"),
    "integer_format": words("%d %5d %-5d| %05d %+d %,d %(d %,012d %x %X %#06x %o"),
    "float_format": words("%f %.2f %.0f %8.1f %08.2f %+.3f %,.2f %(.1f %e %.2E %.20f"),
}


def several(gives, cases, *templates):
    return [Template(text, gives, cases=cases) for text in templates]


TEMPLATES = [
    *several("int", 3, *(f"{name}({{text|binary}})" for name in ("length", "len", "char_length", "character_length"))),
    *several("int", 3, "octet_length({text|bytes})", "bit_length({text|bytes})", "length({number})", "ascii({text})"),
    *several(
        "string",
        3,
        *("{text} || {atom}", "concat({text}, {integer}, {text})", "concat_ws({part}, {text}, {string_array}, {int})"),
        *("trim({text})", "ltrim({text})", "rtrim({text})", "btrim({text})", "btrim({text}, {part})"),
        *("trim(BOTH {part} FROM {text})", "trim(LEADING {part} FROM {text})", "rtrim({part}, {text})"),
        *("repeat({text}, {small_int})", "space({small_int})", "chr({integer})", "char({int})", "ucase({text})"),
        *("elt({small_int}, {text}, {text}, {int})", "replace({text}, {part})", "lcase({text})", "soundex({odd_text})"),
        *("mask({text})", "mask({text}, 'Q', NULL, '#', '*')", "md5({text|bytes})", "sha({text})", "sha1({bytes})"),
        *("sha2({text}, 256)", "sha2({bytes}, 512)", "sha2({text}, {small_int} * 224)", "base64({text|bytes})"),
        *("base64(repeat({string}, 19))", "CAST({binary} AS STRING)", "url_encode({text|url})"),
        "decode({small_int}, 1, {text}, NULL, {text}, {text})",
        "decode({text}, 'a', {int})",
    ),
    *several(
        "string",
        6,
        *("reverse({text})", "upper({text|cased_text})", "lower({text|cased_text})", "initcap({text|cased_text})"),
        *("lpad({text}, {small_int}, {part})", "rpad({text}, {small_int}, {part})", "lpad({int}, {small_int})"),
        *("replace({text}, {part}, {part})", "translate({text}, {part|text}, {part})", "left({text}, {small_int})"),
        *(
            "substring({text}, {small_int}, {small_int})",
            "substr({text}, {int})",
            "substr({text} FROM {int} FOR {int})",
        ),
        *("right({text}, {small_int})", "overlay({text} PLACING {part} FROM {small_int})"),
        *("overlay({text}, {part}, {small_int}, {small_int})", "split_part({text}, {part}, {small_int})"),
        *("substring_index({text}, {part}, {small_int})", "decode({bytes}, {charset})", "url_decode({encoded_url})"),
        *("regexp_substr({text}, {regex})", "regexp_extract({text}, {regex}, 0)", "printf({text_format!}, {text})"),
        *("format_string({text_format!}, {number|boolean})", "regexp_replace({text}, {regex!}, {replacement}, 2)"),
        "regexp_replace({text}, {separator}, {part})",
    ),
    *several(
        "string",
        20,
        *("regexp_extract({text}, {regex!})", "regexp_replace({text}, {regex!}, {replacement!})"),
        *("format_string({integer_format!}, {integer})", "format_string({float_format!}, {float|double})"),
        *("parse_url({url}, {url_part})", "to_json(named_struct('a', {any}, 'b\"', {text}))"),
    ),
    *several(
        None,
        4,
        *("concat({bytes}, {bytes})", "substring({bytes}, {small_int}, {small_int})", "left({bytes}, {small_int})"),
        *("lpad({bytes}, {small_int})", "rpad({bytes}, {small_int}, {bytes})", "elt({small_int}, {bytes}, {bytes})"),
        *("overlay({bytes}, {bytes}, {small_int})", "CAST({text} AS BINARY)", "encode({text}, {charset})"),
        *("unbase64({base64})", "to_binary({hex_text})", "try_to_binary({hex_text}, 'HEX')", "crc32({text|bytes})"),
        *("to_binary({base64}, 'base64')", "try_to_binary({base64}, 'base64')", "to_binary({text}, 'utf8')"),
        *("concat({array}, {array})", "reverse({array})", "str_to_map({text})", "str_to_map({text}, ' ', '[a:]')"),
        *("parse_url({url}, 'QUERY', {url_key})", "json_array_length({json})", "json_object_keys({json})"),
        *("to_json(array({any}))", "to_json(map({string}, {any}))", "to_json(array({year_month|day_time}))"),
        "to_json({struct}, map('ignoreNullFields', 'false'))",
    ),
    *several(
        "int",
        4,
        *("instr({text}, {part})", "locate({part}, {text}, {small_int})", "position({part} IN {text})"),
        *("find_in_set({part}, {text})", "levenshtein({text}, {text})", "levenshtein({text}, {text}, {small_int})"),
        *("regexp_count({text}, {regex|separator})", "regexp_instr({text}, {regex})"),
    ),
    *several(
        "boolean",
        4,
        *(f"{name}({{text}}, {{part}})" for name in ("contains", "startswith", "endswith")),
        *("contains({bytes}, {bytes})", "endswith({bytes}, {bytes})", "luhn_check({odd_text|number_text})"),
        *("{text} LIKE {hash_pattern} ESCAPE '#'", "regexp({text}, {regex})", "regexp_like({text}, {separator})"),
        *("like({text}, {like_pattern})", "ilike({text}, {like_pattern})"),
    ),
    *several("boolean", 12, "{text} LIKE {like_pattern}", "{text} ILIKE {like_pattern}", "{text} RLIKE {regex!}"),
    *several(
        "string_array",
        10,
        *(
            "split({text}, {separator!})",
            "split({text}, {separator}, {small_int})",
            "regexp_extract_all({text}, {regex!})",
        ),
    ),
    Template("get_json_object({json}, {json_path!})", "string", cases=50),
    Template("get_json_object({json}, {json_path})", "string"),
    Template("schema_of_json({json!})", "string", cases=10),
    Template("from_json({json}, 'a {json_type!}, b {json_type!}')", cases=50),
    Template("from_json({json}, 'ARRAY<{json_type!}>')", cases=10),
    Template("from_json({json}, 'MAP<STRING, {json_type!}>')", cases=10),
    Template("SELECT json_tuple({json}, 'a', 'b', {part})", cases=8),
]

EXAMPLES = [
    r"'\a\f\v\0\b\Z\%\_\q\u0041\101\x41\\ \' \U0001F600 \ud83d\ude00 \200 \1'",
    r"""r'a\' || 'b''c' || "d\"" 'e'""",
    "concat()",
    "concat_ws(',')",
    "length(uuid())",
    "uuid() = uuid()",
    "length(current_user()) > 0 AND user() = current_user",
    "current_database() || current_schema()",
    "luhn_check('79927398713')",
    "format_string('%c%C', 233, 97)",
    "format_string('%.2f %.2f', 1.005D, 0.125D)",
    "format_string('%.2f', 1.5)",
    "format_string('%d', 'a')",
    "format_string('%s %s', 1)",
    r"'a' LIKE 'a\\'",
    r"'ab' LIKE 'a\\b'",
    "'ab' LIKE ANY ('x%', 'a%')",
    "'a' RLIKE '('",
    "regexp_extract('a', 'a')",
    "regexp_extract('b', 'a')",
    "regexp_replace('a', 'a', '$')",
    r"regexp_replace('1234567', '(\\d)(?=(\\d{3})+$)', '$1,')",
    "regexp_replace('ab', '(?<first>a)', '$' || '{first}$1')",
    "regexp_extract('abcdefghij', '(a)(b)(c)(d)(e)(f)(g)(h)(i)(j)', 10)",
    "split_part('a', ',', 0)",
    "str_to_map('a:1,a:2')",
    "soundex(1)",
    "to_json(1)",
    """from_json('[{"a":[{"b":[{"c":"x"}]}]}]', 'ARRAY<STRUCT<a: ARRAY<STRUCT<b: ARRAY<STRUCT<c: STRING>>>>>>')""",
    """schema_of_json('[{"b":1,"a b":[],"1":{},"c":""},{"b":12345678901234567890123,"c":2,"d":[{}]}]')""",
    """from_json('{"a":[1.5]}', schema_of_json('{"a":[1,2.5]}'))""",
    """from_json('{"a":"x"}', 'a VARCHAR(3)')""",
    """from_json('{"a":1,"b":{"c":tru', 'a INT, b STRING')""",
    "levenshtein(a, 'b', c) FROM VALUES ('a', CAST(NULL AS INT)) t(a, c)",
    "to_json(named_struct('d', DATE '2024-01-02'), map('dateFormat', 'dd/MM/yyyy'))",
    """from_json('{"a":"YQ==","b c":7}', 'a BINARY, `b c` TINYINT')""",
    """from_json('{"a":1}', 'struct<a:long>', map('mode', 'PERMISSIVE'))""",
    """from_json('{"a":1}', 'INT')""",
    """from_json('{"1":1}', 'MAP<INT, INT>')""",
]

QUERIES = [
    "SELECT json_tuple(NULL, 'a')",
    """SELECT id, x, y FROM VALUES (1, '{"a":1,"b":[2]}'), (2, 'x'), (3, NULL) t(id, j)"""
    " LATERAL VIEW json_tuple(j, 'a', 'b') v AS x, y",
    "SELECT upper(x), count(*) FROM VALUES ('a'), ('A'), ('ß') t(x) GROUP BY upper(x)",
]
