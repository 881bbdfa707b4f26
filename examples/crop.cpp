// Paints one row of an image on the device, and fetches a corner with a pitched copy.
#include <cstdio>
#include <snugalloc/snugalloc.hpp>
#include <string>

int main() try {
  constexpr std::size_t width = 640;
  constexpr std::size_t height = 480;

  const snug::Allocator allocator;
  const snug::Buffer image(allocator, width * height);
  allocator.fill(image, '.');
  allocator.fill(image.view(101 * width, width), '#');

  std::string corner(12, ' ');
  snug_box box{};
  box.width = 4;
  box.height = 3;
  box.depth = 1;
  box.from.pitch = width;
  box.from.x = 200;
  box.from.y = 100;
  allocator.copy_3d(corner, image, box);
  std::puts(corner.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
