# Loads an HTJ2K file with ruby-vips: ruby load.rb FILE
require "json"
require "vips"

def describe(label, image)
  puts "#{label}: #{image.width}x#{image.height}, mean #{image.avg.round}, by #{image.get("vips-loader")}"
end

path = ARGV.fetch(0)
data = File.binread(path)
describe "file", Vips::Image.new_from_file(path)
describe "buffer", Vips::Image.new_from_buffer(data, "")
File.open(path, "rb") do |file|
  source = Vips::SourceCustom.new
  source.on_read { |length| file.read(length) || "" }
  describe "stream", Vips::Image.new_from_source(source, "")
end
describe "options", Vips::Image.htj2kload(path, page: 2, engine: :cpu)

stats = JSON.parse(Vips::Operation.call("htj2kstats", []))
puts "stats: #{stats.to_json}"

# Pixels are decoded on demand, so damage shows when they are used.
begin
  Vips::Image.new_from_buffer(data[0, data.size / 2], "").avg
rescue Vips::Error => error
  puts "error: #{error.message}"
end
