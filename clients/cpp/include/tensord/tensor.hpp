#ifndef TENSORD_TENSOR_HPP
#define TENSORD_TENSOR_HPP

#include <initializer_list>
#include <iterator>
#include <vector>

#include <tensord/dtype.hpp>
#include <tensord/error.hpp>

namespace tensord
{

using dims = std::vector<std::int64_t>;

namespace detail
{

// The handles of a tuple's or record's members, and a record's names, as the C functions take them.
template <class Handle>
struct members {
    std::vector<const char *> names;
    std::vector<const Handle *> handles;

    template <class T>
    explicit members(const std::vector<T> &tuple)
    {
        for (const T &member : tuple) {
            handles.push_back(member.handle());
        }
    }

    template <class T>
    explicit members(const std::vector<std::pair<std::string, T>> &record)
    {
        for (const auto &[name, member] : record) {
            names.push_back(c_text(name));
            handles.push_back(member.handle());
        }
    }
};

inline void check_element_count(const dims &shape, std::size_t count)
{
    std::size_t wanted = 1;
    bool overflowed = false;
    std::string text;
    for (std::int64_t length : shape) {
        overflowed |= __builtin_mul_overflow(wanted, length, &wanted);
        text += (text.empty() ? "" : ", ") + std::to_string(length);
    }
    if (overflowed || wanted != count) {
        throw error(TD_ERR_SHAPE, "the shape [" + text + "] does not hold " +
                                      std::to_string(count) + " elements");
    }
}

} // namespace detail

// An array, or a tuple or record of tensors. Copies share one immutable payload.
class tensor
{
public:
    // Empty: all but handle() and the test for truth throw.
    tensor() noexcept = default;

    // Takes over one reference.
    explicit tensor(td_tensor *handle) noexcept : handle_(handle)
    {
    }

    // `values` are in row-major order.
    template <class T, detail::if_element<T> = 0>
    tensor(const std::vector<T> &values, const tensord::dims &shape) : handle_(make(values, shape))
    {
    }

    template <class T, detail::if_element<T> = 0>
    tensor(std::initializer_list<T> values, const tensord::dims &shape)
        : tensor(std::vector<T>(values), shape)
    {
    }

    template <class T, detail::if_element<T> = 0>
    tensor(const std::vector<T> &values)
        : tensor(values, {static_cast<std::int64_t>(values.size())})
    {
    }

    template <class T, detail::if_element<T> = 0>
    tensor(std::initializer_list<T> values) : tensor(std::vector<T>(values))
    {
    }

    // A scalar: a number or a string.
    template <class T, detail::if_element<T> = 0>
    tensor(T value) : tensor(std::vector<T>{std::move(value)}, tensord::dims{})
    {
    }

    // The caller's own numbers, with no copy. They must last, and stay as they are, during each use
    // of the tensor; no call reads them after it returns. `layout` lists the dimensions from minor
    // to major, so {0, 1} is a column-major matrix, and none is row-major.
    template <class T, detail::if_element<T> = 0>
    static tensor view(const T *data, const tensord::dims &shape,
                       const std::vector<std::uint8_t> &layout = {})
    {
        static_assert(dtype_of<T> != TD_STRING, "text cannot be viewed");
        if (!layout.empty() && layout.size() != shape.size()) {
            throw error(TD_ERR_INVALID, "a layout must list each dimension once");
        }
        return tensor(detail::get<td_tensor *>(
            td_tensor_wrap, dtype_of<T>, static_cast<int>(shape.size()), shape.data(),
            layout.empty() ? nullptr : layout.data(), data, nullptr, nullptr));
    }

    // The same for a contiguous container, such as a std::vector, array or span.
    template <class Values, class = decltype(std::size(std::declval<Values &>())),
              std::enable_if_t<!std::is_array_v<Values>, int> = 0>
    static tensor view(const Values &values, const tensord::dims &shape,
                       const std::vector<std::uint8_t> &layout = {})
    {
        detail::check_element_count(shape, static_cast<std::size_t>(std::size(values)));
        return view(std::data(values), shape, layout);
    }

    template <class Values, class = decltype(std::size(std::declval<Values &>()))>
    static tensor view(const Values &values)
    {
        return view(std::data(values), {static_cast<std::int64_t>(std::size(values))});
    }

    static tensor bytes(const std::vector<std::string> &items, const tensord::dims &shape)
    {
        detail::check_element_count(shape, items.size());
        return tensor(make_text(TD_BYTES, items, shape));
    }

    // Rows that `splits` cuts from the first dimension of `values`.
    static tensor ragged(const tensor &values, const std::vector<std::int64_t> &splits)
    {
        auto rows = static_cast<std::int64_t>(splits.size()) - 1;
        return tensor(
            detail::get<td_tensor *>(td_tensor_new_ragged, values.held(), splits.data(), rows));
    }

    static tensor tuple(const std::vector<tensor> &members)
    {
        detail::members<td_tensor> parts(members);
        return tensor(
            detail::get<td_tensor *>(td_tensor_new_tuple, members.size(), parts.handles.data()));
    }

    static tensor record(const std::vector<std::pair<std::string, tensor>> &members)
    {
        detail::members<td_tensor> parts(members);
        return tensor(detail::get<td_tensor *>(td_tensor_new_record, members.size(),
                                               parts.names.data(), parts.handles.data()));
    }

    // None of these copies the data. <tensord/tensor.h> says who owns what.
    static tensor from_dlpack(DLManagedTensor *managed)
    {
        return tensor(detail::get<td_tensor *>(td_tensor_from_dlpack, managed));
    }
    DLManagedTensor *to_dlpack() const
    {
        return detail::get<DLManagedTensor *>(td_tensor_to_dlpack, held());
    }
    static tensor from_dlpack_versioned(DLManagedTensorVersioned *managed)
    {
        return tensor(detail::get<td_tensor *>(td_tensor_from_dlpack_versioned, managed));
    }
    DLManagedTensorVersioned *to_dlpack_versioned() const
    {
        return detail::get<DLManagedTensorVersioned *>(td_tensor_to_dlpack_versioned, held());
    }

    // Borrowed, and null if this is empty.
    td_tensor *handle() const noexcept
    {
        return handle_.get();
    }
    explicit operator bool() const noexcept
    {
        return handle() != nullptr;
    }

    td_structure structure() const
    {
        return td_tensor_structure(held());
    }
    td_dtype dtype() const
    {
        return td_tensor_dtype(held());
    }

    // TD_RAGGED stands for a ragged dimension.
    tensord::dims dims() const
    {
        if (structure() != TD_ARRAY) {
            throw error(TD_ERR_INVALID, "a tuple or record has no shape, but its members do");
        }
        const std::int64_t *lengths = td_tensor_dims(held());
        return tensord::dims(lengths, lengths + td_tensor_rank(held()));
    }

    // The same, as an int64 tensor.
    tensor shape() const
    {
        return tensor(dims());
    }

    // The daemon's address, or "local". With `on_memory`, where the bytes are: "shared" or "local".
    std::string device(bool on_memory = false) const
    {
        if (on_memory) {
            return td_tensor_is_shared(held()) ? "shared" : "local";
        }
        return td_tensor_device(held());
    }

    // A copy of the elements, in row-major order. std::string reads both string and bytes.
    template <class T, detail::if_element<T> = 0>
    std::vector<T> get_data() const
    {
        std::int64_t count = td_tensor_element_count(held());
        if constexpr (dtype_of<T> == TD_STRING) {
            static_assert(!std::is_pointer_v<T>, "text has no NUL after it: use std::string");
            return get_text<T>(count);
        } else {
            check_dtype(dtype_of<T>);
            std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> elements(
                static_cast<std::size_t>(count));
            detail::check(td_tensor_read, held(), dtype_of<T>, elements.data(), count);
            if constexpr (std::is_same_v<T, bool>) {
                return {elements.begin(), elements.end()};
            } else {
                return elements;
            }
        }
    }

    // The numbers where they lie, in the order of the layout, for as long as a copy of this lives.
    template <class T, detail::if_element<T> = 0>
    const T *data() const
    {
        static_assert(dtype_of<T> != TD_STRING, "use get_data for text");
        check_dtype(dtype_of<T>);
        return static_cast<const T *>(td_tensor_data(held()));
    }

    // The row splits of a dimension from 1 up to the last ragged one.
    std::vector<std::int64_t> splits(int axis = 1) const
    {
        std::int64_t rows = 0;
        const std::int64_t *bounds = td_tensor_splits(held(), axis, &rows);
        if (!bounds) {
            throw error(TD_ERR_RANGE, "dimension " + std::to_string(axis) + " has no splits");
        }
        return {bounds, bounds + rows + 1};
    }

    std::size_t member_count() const
    {
        return td_tensor_member_count(held());
    }

    tensor member(std::size_t index) const
    {
        return found(td_tensor_member(held(), index), std::to_string(index));
    }

    tensor operator[](const std::string &name) const
    {
        return found(td_tensor_field(held(), detail::c_text(name)), '"' + name + '"');
    }

    // Of a record's members.
    std::vector<std::string> names() const
    {
        std::vector<std::string> all;
        while (const char *name = td_tensor_member_name(held(), all.size())) {
            all.emplace_back(name);
        }
        return all;
    }

private:
    td_tensor *held() const
    {
        return handle_.required();
    }

    static tensor found(const td_tensor *member, const std::string &label)
    {
        if (!member) {
            throw error(TD_ERR_NOT_FOUND, "the tensor has no member " + label);
        }
        return tensor(td_tensor_retain(member));
    }

    void check_dtype(td_dtype asked) const
    {
        if (asked != dtype()) {
            const char *own =
                structure() == TD_ARRAY ? td_dtype_name(dtype()) : "a tuple or record";
            throw error(TD_ERR_DTYPE, std::string("asked for ") + td_dtype_name(asked) +
                                          ", but the tensor is " + own);
        }
    }

    template <class T>
    std::vector<T> get_text(std::int64_t count) const
    {
        check_dtype(dtype() == TD_BYTES ? TD_BYTES : TD_STRING);
        std::vector<T> items;
        items.reserve(static_cast<std::size_t>(count));
        for (std::int64_t i = 0; i < count; i++) {
            std::size_t size = 0;
            const char *text = td_tensor_text(held(), i, &size);
            items.emplace_back(text, size);
        }
        return items;
    }

    template <class T>
    static td_tensor *make_text(td_dtype dtype, const std::vector<T> &items,
                                const tensord::dims &shape)
    {
        std::vector<const char *> starts;
        std::vector<std::size_t> sizes;
        for (std::string_view item : items) {
            starts.push_back(item.data());
            sizes.push_back(item.size());
        }
        return detail::get<td_tensor *>(td_tensor_new_text, dtype, static_cast<int>(shape.size()),
                                        shape.data(), starts.data(), sizes.data());
    }

    template <class T>
    static td_tensor *make(const std::vector<T> &values, const tensord::dims &shape)
    {
        detail::check_element_count(shape, values.size());
        auto rank = static_cast<int>(shape.size());
        if constexpr (dtype_of<T> == TD_STRING) {
            return make_text(TD_STRING, values, shape);
        } else if constexpr (std::is_same_v<T, bool>) {
            std::vector<std::uint8_t> bytes(values.begin(), values.end());
            return detail::get<td_tensor *>(td_tensor_new, TD_BOOL, rank, shape.data(),
                                            bytes.data());
        } else {
            return detail::get<td_tensor *>(td_tensor_new, dtype_of<T>, rank, shape.data(),
                                            values.data());
        }
    }

    detail::reference<td_tensor, td_tensor_retain, td_tensor_release> handle_;
};

} // namespace tensord

#endif
