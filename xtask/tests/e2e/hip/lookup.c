// Usage: lookup BUNDLE TARGET_ID
// Writes the code object that comgr selects for a GPU with that target id, if any, to stdout.

#include <amd_comgr/amd_comgr.h>
#include <assert.h>
#include <stdio.h>

static char bundle[1 << 20];

int main(int argc, char** argv) {
    assert(argc == 3);
    FILE* file = fopen(argv[1], "rb");
    assert(file);
    size_t bundle_size = fread(bundle, 1, sizeof bundle, file);
    assert(feof(file));

    char isa[256];
    snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--%s", argv[2]);
    amd_comgr_code_object_info_t query = {.isa = isa};
    amd_comgr_data_t data;
    if (amd_comgr_create_data(AMD_COMGR_DATA_KIND_FATBIN, &data) ||
        amd_comgr_set_data(data, bundle_size, bundle) ||
        amd_comgr_lookup_code_object(data, &query, 1)) {
        return 1;
    }
    fwrite(bundle + query.offset, 1, query.size, stdout);
    return 0;
}
