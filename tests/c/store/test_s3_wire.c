/* Signatures and formats, with no server: nothing here sends a request. */
#include "check.h"
#include "net/hmac.h"
#include "store/s3/s3.h"

#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

static sha256_digest hmac_of(span key, span message) {
    sha256_digest digest;
    CHECK_OK(hmac_sha256(key, message, &digest, &test_error));
    return digest;
}

static void digests_are_those_of_the_standards(void **state) {
    (void)state;
    uint8_t long_key[131];
    memset(long_key, 0xAA, sizeof long_key);
    const struct {
        sha256_digest digest;
        const char *wanted;
    } cases[] = {
        {sha256_of((span){0}), EMPTY_HASH},
        {sha256_of(span_of_text("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
        {sha256_of(span_of_text("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq")),
         "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"},
        {hmac_of(span_of_text("Jefe"), span_of_text("what do ya want for nothing?")),
         "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
        {hmac_of((span){long_key, sizeof long_key},
                 span_of_text("Test Using Larger Than Block-Size Key - Hash Key First")),
         "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sha256_hex hex = sha256_format(cases[i].digest);
        assert_string_equal(hex.text, cases[i].wanted);
    }
    s3_checksum sum = s3_checksum_of(0xCBF43926); /* Of "123456789". */
    assert_string_equal(sum.text, "y/Q5Jg==");
}

/* The four examples in S3's API reference, under "Signature Calculations for the Authorization Header". */
static void signatures_are_those_that_aws_publishes(void **state) {
    (void)state;
    static const struct {
        const char *method, *path, *body, *signature;
        http_pairs query, headers;
    } examples[] = {
        {"GET",
         "/test.txt",
         "",
         "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
         {0},
         {1, {{"range", "bytes=0-9"}}}},
        {"PUT",
         "/test$file.text",
         "Welcome to Amazon S3.",
         "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd",
         {0},
         {2, {{"x-amz-storage-class", "REDUCED_REDUNDANCY"}, {"date", "Fri, 24 May 2013 00:00:00 GMT"}}}},
        {"GET",
         "/",
         "",
         "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543",
         {1, {{"lifecycle", ""}}},
         {0}},
        {"GET",
         "/",
         "",
         "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7",
         {2, {{"prefix", "J"}, {"max-keys", "2"}}},
         {0}},
    };
    const aws_keys keys = {.id = "AKIAIOSFODNN7EXAMPLE", .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
    arena a = {.mem = test_mem};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        http_pairs headers = examples[i].headers;
        sha256_hex hash = sha256_format(sha256_of(span_of_text(examples[i].body)));
        sigv4_request request = {"us-east-1",
                                 "s3",
                                 xml_parse_time("2013-05-24T00:00:00Z"),
                                 examples[i].method,
                                 "examplebucket.s3.amazonaws.com",
                                 url_encode_path(&a, examples[i].path),
                                 url_encode_query(&a, examples[i].query),
                                 hash.text};
        http_add(&headers, "x-amz-content-sha256", hash.text);
        CHECK_OK(sigv4_sign(&a, &keys, &request, &headers, &test_error));
        const char *authorization = headers.at[headers.count - 1].value;
        assert_true(text_starts(
            authorization, "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"));
        assert_string_equal(strrchr(authorization, '=') + 1, examples[i].signature);
    }
    arena_clear(&a);
}

static void times_and_entities_are_read(void **state) {
    (void)state;
    arena a = {.mem = test_mem};
    assert_int_equal(http_parse_time("Fri, 24 May 2013 00:00:01 GMT"), 1369353601000);
    assert_int_equal(xml_parse_time("2013-05-24T02:00:01.123456+02:00"), 1369353601000);
    assert_int_equal(http_parse_time("Fri, 24 M") + http_parse_time(NULL) + xml_parse_time("tomorrow"), 0);

    xml_document xml;
    const char *text = " \n<?xml version=\"1.0\"?><L xmlns=\"x\"><KeyCount>1</KeyCount>"
                       "<C a=\"b\"><Key>&amp;lt;&#34;&#x9;&#xE9;</Key></C><C><Size/></C><Key>last</Key></L>";
    CHECK_OK(xml_parse(&a, span_of_text(text), &xml, &test_error));
    assert_true(xml.is_well_formed);
    const xml_element *first = xml_find(xml.top, NULL, "C"), *second = xml_find(xml.top, first, "C");
    assert_string_equal(xml_text(first, "Key"), "&lt;\"\t\xC3\xA9");
    assert_string_equal(xml_text(second, "Key"), "");
    assert_null(xml_find(xml.top, second, "C"));

    CHECK_OK(xml_parse(&a, span_of_text("<Error><Code>SlowDown</Code><Message>cut"), &xml, &test_error));
    assert_false(xml.is_well_formed);
    assert_string_equal(xml_text(xml_find(xml.top, NULL, "Error"), "Code"), "SlowDown");
    assert_string_equal(xml_text(xml.top, "Message"), "");

    CHECK_OK(xml_parse(&a, span_of_text("<!DOCTYPE K [<!ENTITY e \"x\">]><K>&e;</K>"), &xml, &test_error));
    assert_false(xml.is_well_formed);
    assert_null(xml_find(xml.top, NULL, "K"));
    arena_clear(&a);
}

static void a_bucket_goes_in_the_host_where_that_can_work(void **state) {
    (void)state;
    static const struct {
        const char *bucket, *endpoint, *region;
        bool in_host;
        const char *host, *path;
    } cases[] = {
        {"lake", NULL, "eu-west-1", true, "lake.s3.eu-west-1.amazonaws.com", ""},
        {"my.lake", NULL, "cn-north-1", false, "s3.cn-north-1.amazonaws.com.cn", "/my.lake"},
        {"lake", "localhost:9000", "auto", false, "localhost:9000", "/lake"},
        {"lake", "localhost", "auto", true, "lake.localhost", ""},
        {"lake", "lake.localhost", "auto", true, "lake.localhost", ""},
    };
    arena a = {.mem = test_mem};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        s3_settings settings = {
            .bucket = cases[i].bucket, .endpoint = {true, cases[i].endpoint, ""}, .bucket_in_host = cases[i].in_host};
        url_address address;
        CHECK_OK(s3_bucket_address(&a, &settings, cases[i].region, &address, &test_error));
        assert_true(address.secure);
        assert_string_equal(address.host, cases[i].host);
        assert_string_equal(address.path, cases[i].path);
    }
    arena_clear(&a);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(digests_are_those_of_the_standards),
        TEST(signatures_are_those_that_aws_publishes),
        TEST(times_and_entities_are_read),
        TEST(a_bucket_goes_in_the_host_where_that_can_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
