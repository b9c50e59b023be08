// The C++17 client of tensord: a header-only layer over libtensord. Every failure throws
// tensord::error. docs/cpp.md is its manual.
#ifndef TENSORD_HPP
#define TENSORD_HPP

#include <tensord/client.hpp>
#include <tensord/holder.hpp>
#include <tensord/loops.hpp>

#endif
