#include "api/options.h"

#include <assert.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a list in braces cannot be put in parentheses. */
#define STRUCT(type, initializer) .name = #type, .defaults = &(const type)initializer, .size = sizeof(type)

/* A version ends where the first field of the next one begins. */
const api_struct api_open_options = {STRUCT(parka_open_options, PARKA_OPEN_OPTIONS_INIT)};
const api_struct api_layout = {STRUCT(parka_layout, PARKA_LAYOUT_INIT),
                               .older_sizes = {offsetof(parka_layout, publish)}};
const api_struct api_input = {STRUCT(parka_input, PARKA_INPUT_INIT), .older_sizes = {offsetof(parka_input, on_notice)}};
const api_struct api_write_options = {STRUCT(parka_write_options, PARKA_WRITE_OPTIONS_INIT),
                                      .older_sizes = {offsetof(parka_write_options, only_changes)}};
const api_struct api_ingest_options = {STRUCT(parka_ingest_options, PARKA_INGEST_OPTIONS_INIT),
                                       .older_sizes = {offsetof(parka_ingest_options, retry_quarantine)}};
const api_struct api_mirror_options = {STRUCT(parka_mirror_options, PARKA_MIRROR_OPTIONS_INIT)};
const api_struct api_service_options = {
    STRUCT(parka_service_options, PARKA_SERVICE_OPTIONS_INIT),
    .older_sizes = {offsetof(parka_service_options, on_notice), offsetof(parka_service_options, column)}};
const api_struct api_erase_options = {STRUCT(parka_erase_options, PARKA_ERASE_OPTIONS_INIT)};
const api_struct api_publish_options = {STRUCT(parka_publish_options, PARKA_PUBLISH_OPTIONS_INIT)};
const api_struct api_property_options = {STRUCT(parka_property_options, PARKA_PROPERTY_OPTIONS_INIT)};
const api_struct api_constraint_options = {STRUCT(parka_constraint_options, PARKA_CONSTRAINT_OPTIONS_INIT)};
const api_struct api_clone_options = {STRUCT(parka_clone_options, PARKA_CLONE_OPTIONS_INIT)};
const api_struct api_drop_options = {STRUCT(parka_drop_options, PARKA_DROP_OPTIONS_INIT)};
const api_struct api_verify_options = {STRUCT(parka_verify_options, PARKA_VERIFY_OPTIONS_INIT)};
const api_struct api_scan_options = {STRUCT(parka_scan_options, PARKA_SCAN_OPTIONS_INIT)};
const api_struct api_executor = {STRUCT(parka_executor, PARKA_EXECUTOR_INIT)};
const api_struct api_export_options = {STRUCT(parka_export_options, PARKA_EXPORT_OPTIONS_INIT),
                                       .older_sizes = {offsetof(parka_export_options, storage_options)}};

static uint32_t version_of(const void *options) { return *(const uint32_t *)options; }

parka_status api_read_struct(const api_struct *type, const void *given, void *out, parka_error *err) {
    memcpy(out, type->defaults, type->size);
    if (!given) return PARKA_OK;

    uint32_t version = version_of(given), newest = version_of(type->defaults);
    if (version < 1 || version > newest) {
        return err_set(err, PARKA_BAD_INPUT,
                       "%s has the unknown version %u; start it from its _INIT macro, and use a library no older than "
                       "parka.h",
                       type->name, version);
    }

    assert(newest == 1 || type->older_sizes[newest - 2]); /* Every older version has its size. */
    memcpy(out, given, version == newest ? type->size : type->older_sizes[version - 1]);
    memcpy(out, &newest, sizeof newest);
    return PARKA_OK;
}

parka_status api_read_executor(const parka_executor **executor, parka_executor *copy, parka_error *err) {
    if (!*executor) return PARKA_OK;
    TRY(api_read_options(*executor, copy, err));
    *executor = copy;
    return copy->run ? PARKA_OK : err_set(err, PARKA_BAD_INPUT, "the argument 'executor->run' is NULL");
}
