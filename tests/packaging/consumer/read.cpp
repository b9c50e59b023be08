#include <iostream>

#include <tensord.hpp>

int main()
{
    try {
        tensord::client td;
        for (float value : td.values("points").get_data<float>()) {
            std::cout << value << '\n';
        }
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
