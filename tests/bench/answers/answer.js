// tests/programs/answer.c for Node, which ignores SIGXFSZ.
const fs = require("fs");

const REFUSED = 3;
const [kind, amount, start] = [process.argv[2], ...process.argv.slice(3).map(Number)];

function statusBytes(key) {
  return 1024 * parseInt(fs.readFileSync("/proc/self/status", "latin1").split(key)[1]);
}

function stack(depth) {
  return depth % 1024 == 0 && statusBytes("VmStk:") >= amount ? 0 : stack(depth + 1) + 1;
}

function cpu(until) {
  for (let used; (used = process.cpuUsage()), used.user + used.system < until * 1e6; );
}

const kinds = {
  memory() {
    const kept = [];
    while (statusBytes("RssAnon:") + statusBytes("VmPTE:") < amount)
      kept.push(Buffer.alloc(512 << 10, 1));
  },
  stack: () => stack(0),
  cpu: () => cpu(amount),
  total() {
    require("child_process").execFileSync("answer", ["cpu", amount / 4]);
    cpu((amount * 3) / 4);
  },
  output() {
    for (let done = 0; done < amount; ) done += fs.writeSync(1, Buffer.alloc(4096));
  },
  processes() {
    for (let i = 1; i < amount; i++)
      if (!require("child_process").spawn("sleep", ["60"], { stdio: "ignore" }).pid)
        process.exit(REFUSED);
  },
  wall() {
    const never = new Int32Array(new SharedArrayBuffer(4));
    Atomics.wait(never, 0, 0, (start + amount) * 1000 - Date.now());
  },
};

try {
  kinds[kind]();
} catch (error) {
  if (!error.syscall) throw error;
  process.exit(REFUSED);
}
process.exit(0);
