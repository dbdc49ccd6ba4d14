-- wrk's requests: "thumbnail NAME" at 400 px, or "region NAME WIDTH HEIGHT" of 512 px at random.
local path, width, height

function init(args)
  path = "/" .. args[1] .. "/" .. args[2] .. ".j2c"
  width, height = tonumber(args[3]), tonumber(args[4])
  math.randomseed(1)
end

function request()
  local query = width and ("?x=%d&y=%d"):format(math.random(0, width - 512), math.random(0, height - 512))
  return wrk.format("GET", path .. (query or ""))
end

function done(summary, latency)
  local errors = summary.errors
  if errors.status + errors.connect + errors.timeout > 0 then
    print("failed | failed")
  elseif summary.requests == 0 then
    print("none finished | -")
  else
    print(("%.1f | %.0f"):format(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3))
  end
end
