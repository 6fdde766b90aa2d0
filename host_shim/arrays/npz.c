/* A .npz file is a ZIP archive of .npy files. Its directory is at its end, and is what counts. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "arrays/npy.h"

enum {
    LOCAL_HEADER = 0x04034b50,
    DIRECTORY_ENTRY = 0x02014b50,
    END_RECORD = 0x06054b50,
    WIDE_END_RECORD = 0x06064b50,
    WIDE_END_LOCATOR = 0x07064b50,
    END_RECORD_SIZE = 22,
    LOCATOR_SIZE = 20,
    ENTRY_SIZE = 46,
    LOCAL_HEADER_SIZE = 30,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
    MOST_EXPANSION = 1032, /* that deflate can achieve */
};

/* Reading past the end gives zeros, and is noted. */
typedef struct {
    Bytes bytes;
    bool is_damaged;
} Archive;

typedef struct {
    uint64_t flags, method, checksum, size, packed_size, offset;
    const char *name;
} Member;

static bool has_range(Archive *archive, uint64_t offset, uint64_t size)
{
    archive->is_damaged |= offset > archive->bytes.size || size > archive->bytes.size - offset;
    return !archive->is_damaged;
}

static uint64_t field(Archive *archive, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    if (has_range(archive, offset, size))
        memcpy(&value, archive->bytes.at + offset, size);
    return value;
}

static void find_directory(Archive *archive, uint64_t *out_offset, uint64_t *out_count)
{
    uint64_t end = archive->bytes.size - END_RECORD_SIZE;
    while (field(archive, end, 4) != END_RECORD && !archive->is_damaged)
        end--;
    *out_count = field(archive, end + 10, 2);
    *out_offset = field(archive, end + 16, 4);
    if (end >= LOCATOR_SIZE && field(archive, end - LOCATOR_SIZE, 4) == WIDE_END_LOCATOR) {
        end = field(archive, end - LOCATOR_SIZE + 8, 8);
        archive->is_damaged |= field(archive, end, 4) != WIDE_END_RECORD;
        *out_count = field(archive, end + 32, 8);
        *out_offset = field(archive, end + 48, 8);
    }
    archive->is_damaged |= *out_count > archive->bytes.size / ENTRY_SIZE || *out_count > INT_MAX;
}

/* A number that does not fit its 32 bits is in the extra field numbered 1. */
static void widen(Archive *archive, uint64_t extra, uint64_t end, Member *member)
{
    while (extra + 4 <= end && field(archive, extra, 2) != 1)
        extra += 4 + field(archive, extra + 2, 2);
    uint64_t *numbers[] = {&member->size, &member->packed_size, &member->offset}, at = extra + 4;
    for (int i = 0; i < COUNT_OF(numbers) && at < end; i++) {
        if (*numbers[i] == UINT32_MAX) {
            *numbers[i] = field(archive, at, 8);
            at += 8;
        }
    }
}

/* Reads the directory's entry at `*at`, and moves past it. */
static Member read_entry(Scope *scope, Archive *archive, uint64_t *at)
{
    archive->is_damaged |= field(archive, *at, 4) != DIRECTORY_ENTRY;
    Member member = {
        .flags = field(archive, *at + 8, 2),
        .method = field(archive, *at + 10, 2),
        .checksum = field(archive, *at + 16, 4),
        .packed_size = field(archive, *at + 20, 4),
        .size = field(archive, *at + 24, 4),
        .offset = field(archive, *at + 42, 4),
    };
    uint64_t name = *at + ENTRY_SIZE, extra = name + field(archive, *at + 28, 2);
    uint64_t comment = extra + field(archive, *at + 30, 2);
    *at = comment + field(archive, *at + 32, 2);
    widen(archive, extra, comment, &member);
    if (has_range(archive, name, extra - name)) {
        const char *text = archive->bytes.at + name;
        int length = (int)(extra - name);
        length -= length >= 4 && memcmp(text + length - 4, ".npy", 4) == 0 ? 4 : 0;
        member.name = scope_format(scope, "%.*s", length, text);
    }

    archive->is_damaged |= field(archive, member.offset, 4) != LOCAL_HEADER;
    member.offset += LOCAL_HEADER_SIZE + field(archive, member.offset + 26, 2) +
                     field(archive, member.offset + 28, 2);
    has_range(archive, member.offset, member.packed_size);
    return member;
}

static uInt take_portion(size_t *left)
{
    uInt portion = *left < UINT_MAX ? (uInt)*left : UINT_MAX;
    *left -= portion;
    return portion;
}

static bool inflate_all(Bytes packed, Bytes plain)
{
    z_stream stream = {.next_in = (Bytef *)packed.at, .next_out = (Bytef *)plain.at};
    int outcome = inflateInit2(&stream, -MAX_WBITS);
    while (outcome == Z_OK) {
        stream.avail_in = stream.avail_in ? stream.avail_in : take_portion(&packed.size);
        stream.avail_out = stream.avail_out ? stream.avail_out : take_portion(&plain.size);
        outcome = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return outcome == Z_STREAM_END && stream.avail_out == 0 && plain.size == 0;
}

static xp_error *read_member(Scope *scope, const Archive *archive, Member member, NumpyArray *array)
{
    Bytes packed = {archive->bytes.at + member.offset, member.packed_size};
    Bytes plain = {NULL, member.size};
    if (member.flags & 1 || (member.method != METHOD_STORED && member.method != METHOD_DEFLATED))
        return xh_error(XP_UNIMPLEMENTED, "it is encrypted, or compressed as NumPy does not");
    bool is_stored = member.method == METHOD_STORED;
    if (is_stored ? plain.size != packed.size : plain.size / MOST_EXPANSION > packed.size)
        return xh_error(XP_DATA_LOSS, "its size is damaged");
    TRY(scope_allocate_data(scope, (int64_t)plain.size, (void **)&plain.at));
    if (is_stored)
        memcpy(plain.at, packed.at, plain.size);
    if ((!is_stored && !inflate_all(packed, plain)) ||
        crc32_z(0, (const Bytef *)plain.at, plain.size) != member.checksum)
        return xh_error(XP_DATA_LOSS, "its bytes are damaged");
    TRY(npy_read(scope, plain, array));
    array->name = member.name;
    return NULL;
}

bool npz_is_archive(Bytes bytes)
{
    uint64_t signature = field(&(Archive){bytes}, 0, 4);
    return signature == LOCAL_HEADER || signature == END_RECORD;
}

int npz_position(const char *name)
{
    if (strncmp(name, "arr_", 4) != 0)
        return -1;
    size_t digits = strspn(name + 4, "0123456789");
    return digits > 0 && digits < 10 && !name[4 + digits] ? (int)strtol(name + 4, NULL, 10) : -1;
}

static int compare_positions(const void *a, const void *b)
{
    return npz_position(((const NumpyArray *)a)->name) -
           npz_position(((const NumpyArray *)b)->name);
}

/* Another tool may have packed arr_10 before arr_2. */
static void sort_by_position(int count, NumpyArray *arrays)
{
    for (int i = 0; i < count; i++)
        if (npz_position(arrays[i].name) < 0)
            return;
    qsort(arrays, (size_t)count, sizeof *arrays, compare_positions);
}

xp_error *npz_read(Scope *scope, Bytes bytes, int *out_count, NumpyArray **out_arrays)
{
    Archive archive = {bytes};
    uint64_t at, count;
    find_directory(&archive, &at, &count);
    *out_count = archive.is_damaged ? 0 : (int)count;
    *out_arrays = SCOPE_ARRAY(scope, NumpyArray, *out_count);
    for (int i = 0; i < *out_count && !archive.is_damaged; i++) {
        Member member = read_entry(scope, &archive, &at);
        if (!archive.is_damaged)
            TRY(xh_annotate(read_member(scope, &archive, member, &(*out_arrays)[i]), "%s",
                            member.name));
    }
    if (archive.is_damaged)
        return xh_error(XP_DATA_LOSS, "the archive is cut short or damaged");
    sort_by_position(*out_count, *out_arrays);
    return NULL;
}
