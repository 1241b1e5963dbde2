"""Dates, timestamps and intervals."""

from parka._sql.spark.functions.time_patterns import PATTERN_LETTERS

from . import Template
from .common import quoted


def texts(*values):
    return ["'" + value.replace("'", "\\'") + "'" for value in values]


def in_zone(zone, *cases):
    return [f"SET TIME ZONE '{zone}'; {case}" for case in cases]


SORTS = {
    "date": [f"DATE '{text}'" for text in ("1582-10-10", "0001-01-01", "1500-02-28", "-0044-03-15", "+12345-06-07")],
    "timestamp": [
        f"TIMESTAMP '{text}'"
        for text in (
            *("2024-11-03 01:30:00-08:00", "2024-11-02 01:30:00", "2024-11-04 01:30:00", "2024-12-03 01:15:00"),
            *("2024-02-10 02:30:00", "1883-11-18 12:02:00", "1582-10-10 10:00:00.25", "0000-12-31 23:00:00"),
            "+10000-01-01 00:00:00",
        )
    ],
    "timestamp_ntz": ["TIMESTAMP_NTZ '1500-03-01 00:00:00.01'", "TIMESTAMP_NTZ '-0001-01-01 12:00:00'"],
    "time_text": quoted(
        *("2024-01-02T", "2024-01-02 x", "2024-01-02x", "2024-01 ", "2024-01T", "+2024-01-02", "-0001-1-1", "24-01-02"),
        *("12345-01-02", "1234567-01-02", "2024-13-01", "2024-001-02", "0000-02-29", "1582-10-10", "1500-02-29"),
        *("2024-01-02 03", "2024-01-02 3:4:5", "2024-01-02 24:00:00", "2024-01-02 23:59:60", "2024-01-02 03:04Z"),
        *("2024-01-02 03:04:05.", "2024-01-02 03:04:05.1234567891", "2024-01-02  03:04:05", "2024-01-02t03:04:05"),
        *("2024-11-03 01:30:00", "2024-11-03 01:30:00 America/New_York", "2024-01-02 03:04:05 UTC", "2024-1-2 3:04"),
        *("2024-01-02 03:04:05-0800", "2024-01-02 03:04:05-8", "2024-01-02 03:04:05 +1:5", "2024-01-02 03:04:05+19:00"),
        *("2024-07-02 03:04:05 PST", "2024-07-02 03:04:05.5EST", "2024-01-02 03:04:05 utc", "2024-01-02 03:04:05-17"),
        *("2024-01-02 03:04:05GMT+01:02:03", "2024-01-02 03:04:05 Mars/Base", "2024-01-02 03:04:05.1.2", "infinity"),
        *(r"\t2024-01-02\n", "epoch", "2024-02-30 01:02:03Z", "1500-01-02 03:04:05Z", "２０２４-01-02", "25:00"),
    ),
    "zone": quoted(
        *("UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Sao_Paulo", "Europe/London"),
        *("+02:00", "-3:30", "GMT+8", "UTC-05:45", "PST", "EST", "Z", "+18:00", "America/Los_Angeles", "Etc/GMT+5"),
    ),
    "moment": ["{timestamp}", "{timestamp}", "{timestamp_ntz}", "{date}", "{time_text}"],
    "day": ["{date}", "{date}", "{timestamp}", "{timestamp_ntz}", "{time_text}"],
    "interval": ["{year_month}", "{day_time}", "{day_time}"],
    "day_time": [
        *(
            "INTERVAL 1 DAY -2 HOURS",
            "INTERVAL '3 weeks'",
            "INTERVAL -'10:05' MINUTE TO SECOND",
            "INTERVAL 1 MICROSECOND",
        ),
        *("INTERVAL '-100 23' DAY TO HOUR", "INTERVAL '48:01' HOUR TO MINUTE", "INTERVAL '86400.25' SECOND"),
    ],
    "calendar": [
        "make_interval(0, 1, 0, 1)",
        "make_interval(-1, 0, 1, 0, 25, 0, -0.5)",
        "make_interval(0, 0, 0, 3, -1)",
    ],
    "factor": ["{small_int}", "{tinyint}", "0.5", "-2.5", "1.005", "1.5D", "-0.1D", "CAST(2.5 AS FLOAT)", "'2'", "45L"],
    "count": ["{small_int}", "{small_int}", "{tinyint}", "{smallint}"],
    "seconds": ["{count}", "1700000000L", "-1.5", "1.9999999", "-0.0000015D", "1730626200", "CAST(0.1 AS FLOAT)"],
    "year": ["2024", "2023", "1900", "1582", "0", "-1", "12345", "'2000'", "CAST(NULL AS INT)"],
    "month": ["1", "2", "2", "3", "11", "12", "13", "0"],
    "day_of_month": ["1", "3", "10", "28", "29", "31", "0"],
    "hour": ["0", "1", "2", "23", "24"],
    "minute": ["0", "30", "59", "60", "-1"],
    "second": ["0", "5.25", "59.9999994", "60", "60.5", "-0.5", "1.5D"],
    "datetime_type": ["DATE", "TIMESTAMP", "TIMESTAMP_NTZ"],
    "year_month_type": ["INTERVAL YEAR", "INTERVAL MONTH", "INTERVAL YEAR TO MONTH"],
    "day_time_type": [
        f"INTERVAL {fields}"
        for fields in ("DAY", "HOUR", "SECOND", "DAY TO HOUR", "DAY TO SECOND", "HOUR TO MINUTE", "MINUTE TO SECOND")
    ],
    "interval_text": quoted(
        *(
            "1",
            "-25",
            " +3 ",
            "1.5",
            "1-2",
            "-1-11",
            "1-12",
            "1 02",
            "-1 2:3:4.5",
            "1 24",
            "100:05",
            "5:60",
            "1:2.123456789",
        ),
        *(r"INTERVAL \'2\' DAY", r"interval -\'-1-2\' year to month", "1 day", ""),
    ),
    "units_text": quoted(
        *("1 day", "interval 1 year -2 months 3 weeks", "- 1.5 SECONDS", "1.5 days", "25 hours 1 millisecond", "1", ""),
        *("0 days", "1day", ".5 second", "-61 minutes -1 microseconds"),
    ),
    "unit": [
        *("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"),
    ],
    "field": [
        *("YEAR", "YEAROFWEEK", "QTR", "MONTH", "WEEK", "D", "DOW", "DAYOFWEEK_ISO", "DOY", "HOUR", "MINS", "SECOND"),
    ],
    "clock_field": ["DAY", "HOUR", "MINUTE", "SECOND"],
    "level": quoted(
        *("year", "YY", "quarter", "MM", "mon", "week", "DD", "day", "hour", "minute", "second", "millisecond"),
        *("microsecond", "decade"),
    ),
    "window": [
        "'1 day'",
        "'10 minutes', '4 minutes'",
        "'1 week', '1 week', '4 days'",
        "'2 hours', '1 hour', '-5 minutes'",
    ],
    "weekday": quoted("Mo", "TUE", "wednesday", "th", "Fri", "SA", "sunday", "x", " mon"),
    "printing": texts(
        *(
            "yyyy-MM-dd",
            "yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
            "EEE, d MMM yy h:mm a",
            "y G",
            "yyyyy DDD",
            "% 'o''clock' ''",
            "",
        ),
        *("yyyy[-MM[-dd", "QQQ yyy", "k K SS", "X x Z O", "XXXXX xxxx ZZZZ", "yyyy年M月"),
    ),
    "date_reading": texts(
        *("yyyy-MM-dd", "yyyy-M-d", "y-MM-dd", "yy-MM-dd", "yyyyMMdd", "yyyy-MM", "yyyy/MM/dd", "yyyy-DDD", "MM-dd"),
        *(
            "yyyy[-MM[-dd]]",
            "yyyy-MM-dd[ HH:mm[:ss]]",
            "yyyy-MM-dd HH:mm:ss",
            "yyyy-MM-dd H:m:s",
            "yyyy-MM-dd hh:mm:ss",
        ),
        *("yyyy-MM-dd'T'HH:mm:ss[.SSSSSS]X", "yyyy-MM-dd HH:mm:ssXXX", "yyyy-MM-dd HH:mm:ssZ", "yyyy-MM-dd kk:mm"),
        "yyyy-MM-dd HH:mm:ss.SSS",
    ),
    "round_trip": texts(
        *("yyyy-MM-dd HH:mm:ss.SSSSSS", "d MMM y h:mm a", "MMMM d, yyyy K:m:s.S", "yyMMddHHmmss", "yyyyDDD kk XXX"),
        *("M/d/yy HH a", "yyyy-MM-dd'T'HH:mm:ssZ", "yyyy-MM-dd D", "hh:mm", "a", "dd.MM.yyyy[ HH][:mm]"),
    ),
    "word_text": quoted(
        *("5 Jan 2024 12:00 AM", "05 JANUARY 2024 1:05 pm", "31 feb 2024 1:05 PM", "5 Sep 24 13:05 PM", "5 May 2024"),
        *("5 May 2024 0:05 AM", " 5 Dec 2024 11:59 PM", "5 Dec 2024 11:59PM", "5 Sept 2024 1:00 AM"),
    ),
    "word_reading": texts(
        "d MMM yyyy h:mm a", "dd MMMM y K:mm a", "d MMM yy H:mm a", "d LLL yyyy", "d MMM y[ h:mm[ ][a]]"
    ),
}

TEMPLATES = [
    Template("CAST({time_text} AS DATE)", "date", cases=25),
    Template("CAST({time_text} AS TIMESTAMP)", "timestamp", cases=40),
    Template("CAST({time_text} AS TIMESTAMP_NTZ)", "timestamp_ntz", cases=15),
    Template("TRY_CAST({time_text|datetime} AS {datetime_type!})"),
    Template("CAST({datetime} AS {datetime_type!})", cases=20),
    Template("CAST({datetime|interval} AS STRING)", cases=15),
    Template("CAST({timestamp} AS BIGINT)"),
    Template("CAST({timestamp} AS DOUBLE)"),
    Template("CAST({timestamp} AS DECIMAL(20,4))"),
    Template("TRY_CAST({timestamp} AS INT)", cases=3),
    Template("CAST({seconds} AS TIMESTAMP)", "timestamp"),
    Template("CAST({year_month|count} AS {year_month_type!})", "year_month"),
    Template("CAST({day_time|count} AS {day_time_type!})", "day_time"),
    Template("TRY_CAST({decimal|bigint} AS {day_time_type|year_month_type!})"),
    Template("TRY_CAST({interval_text} AS {day_time_type|year_month_type!})", cases=15),
    Template("CAST({interval} AS BIGINT)"),
    Template("CAST({interval} AS DECIMAL(20,1))"),
    Template("TRY_CAST({interval} AS TINYINT)", cases=3),
    Template("CAST(CAST({units_text} AS INTERVAL) AS STRING)"),
    Template("{datetime} + {interval}", cases=20),
    Template("{datetime} - {interval|calendar}", cases=20),
    Template("{interval|calendar} + {datetime}"),
    Template("{time_text} - {day_time}"),
    Template("{date} + {count}", "date"),
    Template("{date} - {count}", "date"),
    Template("{datetime} - {datetime}", "day_time", cases=15),
    Template("{day_time} + {day_time}", "day_time"),
    Template("{year_month} - {year_month}", "year_month"),
    Template("{day_time} * {factor}", "day_time"),
    Template("{factor} * {year_month}", "year_month"),
    Template("{interval} / {factor}", cases=12),
    Template("{day_time} div {day_time}", cases=3),
    Template("try_divide({interval}, {factor})", cases=3),
    Template("try_multiply({interval}, {bigint})", cases=3),
    Template("try_add({datetime}, {interval})", cases=3),
    Template("-({interval})", cases=3),
    Template("abs({interval})", cases=3),
    Template("{day_time} < {day_time}", cases=3),
    Template("{datetime} <= {moment}"),
    Template("CAST({calendar} * {factor} - {calendar} / {factor} AS STRING)"),
    *(
        Template(f"{name}({{day}})", cases=3)
        for name in ("year", "quarter", "month", "day", "dayofmonth", "dayofweek", "weekday", "dayofyear", "weekofyear")
    ),
    *(Template(f"{name}({{moment}})", cases=3) for name in ("hour", "minute", "second")),
    Template("extract({field!} FROM {moment})", cases=15),
    Template("extract({clock_field!} FROM CAST({day_time} AS INTERVAL DAY TO SECOND))"),
    Template("extract({clock_field!} FROM {calendar})", cases=3),
    Template("date_part('month', CAST({year_month} AS INTERVAL YEAR TO MONTH))", cases=3),
    Template("datepart('years', {calendar|date})", cases=3),
    Template("last_day({day})", "date", cases=3),
    Template("next_day({day}, {weekday})", "date"),
    Template("trunc({day}, {level})", "date", cases=10),
    Template("date_trunc({level}, {moment})", "timestamp", cases=20),
    *(Template(f"{name}({{day}}, {{count}})", "date", cases=3) for name in ("date_add", "dateadd", "date_sub")),
    *(Template(f"{name}({{day}}, {{day}})", cases=3) for name in ("datediff", "date_diff")),
    Template("add_months({day}, {count})", "date"),
    Template("months_between({moment}, {moment})", cases=10),
    Template("months_between({timestamp}, {timestamp}, {boolean})"),
    Template("timestampadd({unit!}, {count}, {moment})", cases=15),
    Template("timestampdiff({unit!}, {moment}, {moment})", cases=15),
    Template("dateadd({unit!}, {count}, {timestamp})", "timestamp", cases=3),
    Template("datediff({unit!}, {timestamp}, {timestamp})", cases=3),
    Template("make_date({year}, {month}, {day_of_month})", "date"),
    *(
        Template(f"{name}({{year}}, {{month}}, {{day_of_month}}, {{hour}}, {{minute}}, {{second}}{zone})", cases=5)
        for name, zone in (("make_timestamp", ""), ("make_timestamp_ltz", ", {zone}"), ("make_timestamp_ntz", ""))
    ),
    Template("make_ym_interval({count}, {count})", "year_month", cases=3),
    Template("make_dt_interval({count}, {count}, {count}, {second})", "day_time", cases=3),
    Template("CAST(make_interval({count}, {count}, {int}, {count}, {count}, {count}, {second}) AS STRING)"),
    Template("date_from_unix_date({count})", "date", cases=3),
    Template("unix_date({date})", cases=3),
    *(Template(f"unix_{unit}({{timestamp}})", cases=3) for unit in ("seconds", "millis", "micros")),
    Template("timestamp_seconds({seconds})", "timestamp"),
    *(Template(f"timestamp_{unit}({{int}})", "timestamp", cases=3) for unit in ("millis", "micros")),
    Template("from_utc_timestamp({moment}, {zone})", "timestamp", cases=10),
    Template("to_utc_timestamp({moment}, {zone})", "timestamp", cases=10),
    Template("convert_timezone({zone}, {zone}, {moment})", "timestamp_ntz"),
    Template("convert_timezone({zone}, {timestamp_ntz})", cases=3),
    Template("date_format({moment}, {printing!})", cases=25),
    Template("from_unixtime({seconds})", cases=3),
    Template("from_unixtime({seconds}, {printing!})", cases=3),
    *(
        Template(f"{name}({{moment}})", cases=3)
        for name in ("to_date", "to_timestamp", "to_timestamp_ltz", "to_timestamp_ntz", "try_to_timestamp")
    ),
    Template("unix_timestamp({moment})"),
    Template("to_timestamp({time_text}, {date_reading!})", cases=40),
    Template("to_timestamp_ntz({moment}, {date_reading!})"),
    Template("to_date({moment}, {date_reading!})"),
    Template("to_unix_timestamp({moment}, {date_reading!})"),
    Template("try_to_timestamp({word_text}, {word_reading!})", cases=15),
    Template("to_timestamp(date_format({timestamp}, {round_trip!:p}), {round_trip!:p})", cases=20),
    Template("sequence({datetime:a}, {datetime:a} + {interval:b} * {small_int}, {interval:b})", cases=10),
    Template("SELECT window.start, window.end, count(*) FROM {rows} GROUP BY window({timestamp*}, {window!})"),
    Template("SELECT id FROM {rows} WHERE {timestamp_ntz|date*} < {timestamp!}"),
    Template("sequence({date:a}, {date:a} + {small_int})", cases=3),
]

MOMENT = "TIMESTAMP '2024-08-04 15:06:07.123456'"


def printed(run):
    zone = "UTC" if run[0] == "z" else "Asia/Kolkata"
    return f"SET TIME ZONE '{zone}'; date_format({MOMENT}, '{run}')"


def read_back(run):
    """The text is printed in one zone and read in it, so a run that is passed over would change the result."""
    return f"SET TIME ZONE 'Asia/Kolkata'; to_timestamp(date_format({MOMENT}, '{run}'), '{run}')"


EXAMPLES = [
    "second(TIMESTAMP '2024-01-01 01:02:59.9')",
    *(printed(letter * count) for letter, counts in PATTERN_LETTERS.items() for count in counts.prints),
    *(read_back(letter * count) for letter, counts in PATTERN_LETTERS.items() for count in counts.reads),
    *(f"date_format({MOMENT}, '{pattern}')" for pattern in ("YYYY", "u", "MMMMM", "ddd", "a]", "#", "T", r"\'", "F")),
    *(f"to_timestamp('1', '{pattern}')" for pattern in ("E", "yyyyMMddHHmmssSSS", "Md", "d d")),
    "to_timestamp('10', '[HH]mm')",
    "to_timestamp('-0000', 'yyyy')",
    "to_timestamp('2024-01-02', NULL)",
    "to_timestamp(1700000000.5)",
    "to_timestamp(20240102, 'yyyyMMdd')",
    "to_date(20240102, 'yyyyMMdd')",
    "to_date('1500-02-29', 'yyyy-MM-dd')",
    "unix_timestamp(1)",
    "unix_date('2024-01-01')",
    "date_add(DATE '2024-01-01', 1L)",
    "date_add(DATE '2024-01-01', '2')",
    "date_add(DATE '2024-01-01', '2.5')",
    "DATE '2024-01-01' + '2'",
    "DATE '2024-01-01' - '2023-01-01'",
    "'2024-01-01' - DATE '2023-01-01'",
    f"{MOMENT} - '2023-01-01'",
    f"{MOMENT} + 1",
    *(f"{left} {sign} NULL" for left in ("DATE '2024-01-01'", MOMENT, "INTERVAL 1 DAY") for sign in "+-"),
    "NULL - make_interval(1)",
    "s - (INTERVAL 1 HOUR + INTERVAL 1 DAY) FROM VALUES ('2024-01-01') t(s)",
    "to_date('２０２４', 'yyyy')",
    "NULL - DATE '2024-01-01'",
    "DATE '2024-02-30'",
    "DATE '2024'",
    "TIMESTAMP_NTZ '10:00'",
    "DATE '1998-12-01' - INTERVAL '90' DAY",
    "timestamp_seconds(0.1234567)",
    "from_utc_timestamp(DATE '2024-01-01', 'Mars/Base')",
    "from_utc_timestamp(DATE '2024-01-01', z) FROM VALUES ('asia/tokyo') t(z)",
    "extract(HOUR FROM INTERVAL 1 DAY)",
    "extract(EPOCH FROM DATE '2024-01-01')",
    "date_part(NULL, DATE '2024-01-01')",
    *("INTERVAL 1 YEAR 2 MONTHS", "INTERVAL 1 MONTH 2 DAYS", "INTERVAL '1' HOUR '30' MINUTE", "INTERVAL 1.5 DAYS"),
    *("INTERVAL -1 DAY + 2 HOURS", "INTERVAL -'-1' DAY", "INTERVAL '1 day 1.5 seconds'", "INTERVAL 2 WEEKS * 2"),
    *("INTERVAL '1 2:3' DAY TO MINUTE", "INTERVAL '1:2:3' HOUR TO SECOND", "INTERVAL '1 25' DAY TO HOUR"),
    *("INTERVAL '1' DAY TO DAY", "INTERVAL 106751992 DAYS", "INTERVAL 1 NANOSECOND", "INTERVAL '1:2' DAY"),
    "INTERVAL 1 YEAR + INTERVAL 1 DAY",
    "INTERVAL 1 DAY / INTERVAL 1 HOUR",
    f"{MOMENT} - INTERVAL 1 DAY 2 HOURS",
    "CAST('1' AS INTERVAL DAY TO HOUR)",
    "CAST('1-2' AS INTERVAL YEAR TO MONTH)",
    "CAST('1 2' AS INTERVAL DAY TO HOUR)",
    "CAST(INTERVAL 1000 DAYS AS DECIMAL(2,0))",
    "CAST(true AS TIMESTAMP)",
    "CAST(TIMESTAMP '1970-01-01' AS BOOLEAN)",
    "CAST(DATE '2024-01-01' AS BOOLEAN) IS NULL",
    "TRY_CAST(DATE '2024-01-01' AS INT)",
    "CAST(TIMESTAMP_NTZ '2024-01-01' AS BIGINT)",
    *(
        case
        for name in ("TINYINT", "SMALLINT", "INT", "BIGINT", "DECIMAL(5,1)", "FLOAT", "DOUBLE")
        for case in (
            f"CAST(CAST(DATE '2024-01-01' AS {name}) IS NULL AS INT)",
            f"CAST(CAST(TIMESTAMP '1970-01-01 00:01:01.5' AS {name}) AS TIMESTAMP)",
        )
    ),
    *(
        f"CAST(CAST(INTERVAL 3 {unit} AS {name}) AS INTERVAL {unit})"
        for name in ("TINYINT", "SMALLINT", "INT", "BIGINT", "DECIMAL(5,1)")
        for unit in ("YEAR", "HOUR")
    ),
    "CAST(CAST(DATE '2024-01-01' AS BOOLEAN) IS NULL AS INT)",
    "now() = current_timestamp() AND now() = current_timestamp",
    "curdate() = current_date AND current_date() = CAST(localtimestamp() AS DATE)",
    "unix_timestamp() > 1700000000",
    "datediff(DATE 'tomorrow', CAST(' Yesterday ' AS DATE))",
    "CAST('to' || 'day' AS DATE) = current_date",
    "CAST(s AS DATE) FROM VALUES ('today') t(s)",
    "date_format(CAST('T10:20' AS TIMESTAMP), 'HH:mm')",
    "datediff(CAST(s AS TIMESTAMP), current_date) FROM VALUES ('10:20:30') t(s)",
    "sequence(DATE '2024-01-31', DATE '2024-05-31', INTERVAL 1 MONTH)",
    "sequence(DATE '2024-01-01', DATE '2024-01-03', INTERVAL 12 HOURS)",
    "sequence(DATE '2024-01-01', DATE '2024-01-03', INTERVAL -1 DAY)",
    *in_zone("+02:00", "current_timezone()", MOMENT, f"hour({MOMENT})"),
    *in_zone("-03:30", f"array({MOMENT})", "date_format(timestamp_seconds(0), 'HH:mm XXX O')"),
    *in_zone(
        "America/Los_Angeles",
        "TIMESTAMP '2024-11-04 01:30:00' - INTERVAL 1 DAY",
        "TIMESTAMP '2024-11-02 01:30:00' + INTERVAL 24 HOURS",
        "date_trunc('hour', TIMESTAMP '2024-11-03 01:30:00-08:00')",
        "date_format(TIMESTAMP '1800-01-01', 'X XXXXX O OOOO')",
        "sequence(TIMESTAMP '2024-03-09 02:30:00', TIMESTAMP '2024-03-11 02:30:00')",
        "sequence(TIMESTAMP '2024-11-03 00:00:00', TIMESTAMP '2024-11-03 03:00:00', INTERVAL 1 HOUR)",
    ),
    *in_zone(
        "America/Sao_Paulo", "CAST(DATE '2018-11-04' AS TIMESTAMP)", "months_between('2018-11-04 12:00', '2018-01-01')"
    ),
]

TIMES = "VALUES (TIMESTAMP_NTZ '2024-03-10 02:30:00'), (TIMESTAMP_NTZ '2024-03-10 03:10:00'), (NULL) t(at)"
QUERIES = [
    f"SELECT count(*) FROM {TIMES} GROUP BY at IS NULL, window(at, '1 hour') HAVING window.start IS NOT NULL",
    f"SELECT window(at, '1 hour') FROM {TIMES}",
    f"SELECT window_time(window), n FROM (SELECT window(at, '1 day'), count(*) n FROM {TIMES} GROUP BY 1)",
    f"SELECT window, count(*) FROM {TIMES} GROUP BY window(at, '1 hour') ORDER BY window.start",
    f"SELECT count(*) FROM {TIMES} GROUP BY window(at, '1 month')",
    *in_zone("America/Los_Angeles", f"SELECT at FROM {TIMES} WHERE at > TIMESTAMP '2024-03-10 03:20:00'"),
]
