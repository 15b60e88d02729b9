// tests/programs/answer.c in Java, which ignores SIGXFSZ, and sizes its threads' stacks itself.
import java.io.*;
import java.util.ArrayList;

class Answer {
    static final int REFUSED = 3;
    static final byte[] buffer = new byte[8192];
    static volatile int spun;

    static String read(String path) throws IOException {
        try (var file = new FileInputStream(path)) {
            return new String(buffer, 0, file.read(buffer));
        }
    }

    static long statusBytes(String key) throws IOException {
        String text = read("/proc/self/status");
        int at = text.indexOf(key) + key.length();
        return 1024 * Long.parseLong(text.substring(at, text.indexOf("kB", at)).trim());
    }

    // Java's own figure for the process counts in hundredths of a second.
    static void cpu(double until) throws IOException {
        for (long used = 0; used < until * 1e9; ) {
            for (int i = 0; i < 20000; i++)
                spun = i;
            used = 0;
            for (String task : new File("/proc/self/task").list()) {
                String text = read("/proc/self/task/".concat(task).concat("/schedstat"));
                used += Long.parseLong(text.substring(0, text.indexOf(' ')));
            }
        }
    }

    static void use(String kind, double amount, String[] arguments) throws Exception {
        switch (kind) {
        case "memory":
            var kept = new ArrayList<byte[]>();
            while (statusBytes("RssAnon:") + statusBytes("VmPTE:") < amount)
                kept.add(new byte[512 << 10]);
            break;
        case "cpu":
            cpu(amount);
            break;
        case "total":
            new ProcessBuilder("answer", "cpu", Double.toString(amount / 4)).start().waitFor();
            cpu(amount * 3 / 4);
            break;
        case "output":
            new FileOutputStream(FileDescriptor.out).write(new byte[(int) amount]);
            break;
        case "processes":
            for (int i = 1; i < amount; i++)
                new ProcessBuilder("sleep", "60").start();
            break;
        default:
            double end = Double.parseDouble(arguments[2]) + amount;
            Thread.sleep(Math.max(0, (long) (end * 1000) - System.currentTimeMillis()));
        }
    }

    public static void main(String[] arguments) throws Exception {
        try {
            use(arguments[0], Double.parseDouble(arguments[1]), arguments);
        } catch (IOException error) {
            System.err.println(error);
            System.exit(REFUSED);
        }
    }
}
