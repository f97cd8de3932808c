// Sets the match threshold if one is given, then prints each decision. It follows docs/protocol.md alone.
// Usage: npm install zeromq && node client.js CREDENTIALS [THRESHOLD]
const fs = require("node:fs");
const zmq = require("zeromq");

const [file, threshold] = process.argv.slice(2);
const credentials = JSON.parse(fs.readFileSync(file, "utf8"));
const keys = {
  curveServerKey: credentials.server_key,
  curvePublicKey: credentials.public_key,
  curveSecretKey: credentials.secret_key,
};

// A new socket for each request, so that a late reply is never taken for the next one's.
async function call(op, args = {}) {
  const socket = new zmq.Dealer({ ...keys, immediate: true, linger: 0, sendTimeout: 10000, receiveTimeout: 10000 });
  socket.connect(credentials.control);
  try {
    await socket.send(JSON.stringify({ op, args }));
    const reply = JSON.parse(await socket.receive());
    if (!reply.ok) throw new Error(reply.error.message);
    return reply.result;
  } finally {
    socket.close();
  }
}

function show(event) {
  if (event.type === "decision") console.log(event.outcome, event.name ?? "a stranger");
}

async function main() {
  if (threshold) {
    const { version } = await call("policy.show");
    const { policy } = await call("policy.set", { expected_version: version, match_threshold: Number(threshold) });
    console.log(`policy ${policy.version}: match_threshold is ${policy.match_threshold}`);
  }
  const events = new zmq.Subscriber(keys);
  events.connect(credentials.events);
  events.subscribe("");
  let seq = (await call("events.after")).through;
  for await (const [, body] of events) {
    const event = JSON.parse(body);
    while (event.seq - (event.logged ? 1 : 0) > seq) {
      const backlog = await call("events.after", { after: seq });
      backlog.events.forEach(show);
      seq = backlog.through;
      if (!backlog.more) break;
    }
    if (!event.logged || event.seq > seq) show(event);
    seq = Math.max(seq, event.seq);
  }
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
