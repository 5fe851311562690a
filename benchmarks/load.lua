-- wrk script: sends one request under each token in turn, and checks every reply.
-- Arguments: method, body, file of tokens, marker, the times a good reply holds the marker.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

local requests, turn, marker, expected = {}, 0, nil, nil

function init(args)
  good, bad, first_bad = 0, 0, ""
  marker, expected = args[4], tonumber(args[5])
  local body = args[2] ~= "" and args[2] or nil
  for token in io.lines(args[3]) do
    wrk.headers["Authorization"] = "Bearer " .. token
    table.insert(requests, wrk.format(args[1], nil, nil, body))
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

local function markers(body)
  local count, position = 0, body:find(marker, 1, true)
  while position do
    count, position = count + 1, body:find(marker, position + #marker, true)
  end
  return count
end

function response(status, _, body)
  if status == 200 and markers(body) == expected then
    good = good + 1
  else
    bad = bad + 1
    if bad == 1 then first_bad = status .. " " .. body:sub(1, 300):gsub("[^ -~]", "?") end
  end
end

-- Three last lines of output: see load.py, which runs a single thread.
function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(thread:get("good"), thread:get("bad"), lost)
  print(summary.duration, latency:percentile(50), latency:percentile(99))
  print(thread:get("first_bad"))
end
