#include "base/str.h"

int td_str_compare(td_str a, td_str b)
{
    size_t common = TD_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

size_t td_utf8_next(td_str text, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (text.size == 0) {
        return 0;
    }
    if (bytes[0] < 0x80) {
        *point = bytes[0];
        return 1;
    }
    size_t width = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || text.size < width) {
        return 0;
    }
    uint32_t value = bytes[0] & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < least[width] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff)) {
        return 0;
    }
    *point = value;
    return width;
}

bool td_utf8_valid(td_str text)
{
    for (size_t at = 0; at < text.size;) {
        uint32_t point = 0;
        size_t width = td_utf8_next((td_str){text.data + at, text.size - at}, &point);
        if (width == 0) {
            return false;
        }
        at += width;
    }
    return true;
}
