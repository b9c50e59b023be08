// Which dtype a C++ type stands for.
#ifndef TENSORD_DTYPE_HPP
#define TENSORD_DTYPE_HPP

#include <complex>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <tensord/types.h>

namespace tensord
{

// C++17 has no half types, so these carry their bits.
struct float16 {
    std::uint16_t bits;
};
struct bfloat16 {
    std::uint16_t bits;
};

namespace detail
{

template <class T>
constexpr td_dtype integer_dtype()
{
    constexpr bool is_signed = std::is_signed_v<T>;
    switch (sizeof(T)) {
    case 1:
        return is_signed ? TD_INT8 : TD_UINT8;
    case 2:
        return is_signed ? TD_INT16 : TD_UINT16;
    case 4:
        return is_signed ? TD_INT32 : TD_UINT32;
    case 8:
        return is_signed ? TD_INT64 : TD_UINT64;
    default:
        return TD_DTYPE_UNKNOWN;
    }
}

} // namespace detail

// TD_DTYPE_UNKNOWN for a type that is no element.
template <class T>
inline constexpr td_dtype dtype_of =
    std::is_integral_v<T> ? detail::integer_dtype<T>() : TD_DTYPE_UNKNOWN;
template <>
inline constexpr td_dtype dtype_of<bool> = TD_BOOL;
template <>
inline constexpr td_dtype dtype_of<float16> = TD_FLOAT16;
template <>
inline constexpr td_dtype dtype_of<bfloat16> = TD_BFLOAT16;
template <>
inline constexpr td_dtype dtype_of<float> = TD_FLOAT32;
template <>
inline constexpr td_dtype dtype_of<double> = TD_FLOAT64;
template <>
inline constexpr td_dtype dtype_of<std::complex<float>> = TD_COMPLEX64;
template <>
inline constexpr td_dtype dtype_of<std::complex<double>> = TD_COMPLEX128;
template <>
inline constexpr td_dtype dtype_of<std::string> = TD_STRING;
template <>
inline constexpr td_dtype dtype_of<std::string_view> = TD_STRING;
template <>
inline constexpr td_dtype dtype_of<const char *> = TD_STRING;
template <>
inline constexpr td_dtype dtype_of<char *> = TD_STRING;

namespace detail
{

template <class T>
using if_element = std::enable_if_t<dtype_of<T> != TD_DTYPE_UNKNOWN, int>;

} // namespace detail
} // namespace tensord

#endif
