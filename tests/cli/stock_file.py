"""Writes small files as perf record would on a machine of any byte order and word size."""

import struct

SAMPLE_TYPE = 0x105A7  # IDENTIFIER, IP, TID, TIME, CALLCHAIN, CPU, PERIOD, RAW
FORMAT = """name: {name}
ID: {id}
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;
\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int depth;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] crop;\toffset:12;\tsize:4;\tsigned:1;
\tfield:unsigned long rows;\toffset:16;\tsize:{word};\tsigned:0;

print fmt: "depth=%d crop=%s rows=%lu", REC->depth, __get_str(crop), REC->rows
"""
PAGE = (
    "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
    "\tfield: local_t commit;\toffset:8;\tsize:{word};\tsigned:1;\n"
    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n"
)
EVENTS = ("sow", "reap")
PID = 321


def padded(data, multiple=8):
    return data + bytes(-len(data) % multiple)


class StockFile:
    """Has the tracepoints farm:sow and farm:reap, with the ids 1 and 2."""

    def __init__(self, order="<", word=8):
        self.order, self.word = order, word
        self.data = b""
        self.side_record(3, self.pack("II", PID, PID) + padded(b"farmer\0"), 0)

    def pack(self, layout, *numbers):
        return struct.pack(self.order + layout, *numbers)

    def record(self, kind, body=b"", misc=0):
        self.data += self.pack("IHH", kind, misc, 8 + len(body)) + body

    def side_record(self, kind, body, time):
        self.record(kind, body + self.pack("IIQIIQ", PID, PID, time, 0, 0, 1))

    def sample(self, event, time, depth, crop=b"rye", rows=7, chain=(0x8010, 0x8020), context=-512):
        raw = self.pack("HBBiiI", 100 + event, 0, 0, PID, depth, (len(crop) + 1) << 16 | 16 + self.word)
        raw += self.pack("I" if self.word == 4 else "Q", rows) + crop + b"\0"
        raw += bytes(-(len(raw) + 4) % 8)
        body = self.pack("QQIIQIIQ", event, chain[0], PID, PID, time, event, 0, 1)
        body += self.pack(f"Qq{len(chain)}QI", len(chain) + 1, context, *chain, len(raw))
        self.record(9, body + raw, misc=2)

    def end_round(self):
        self.record(68)

    def attr(self, event):
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        return self.pack("IIQQQQQ", 2, 112, 100 + event, 1, SAMPLE_TYPE, 0, sample_id_all).ljust(112, b"\0")

    def sized(self, text):
        return self.pack("Q", len(text)) + text.encode()

    def tracing_data(self):
        data = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", self.word, 4096)
        data += b"header_page\0" + self.sized(PAGE.format(word=self.word)) + b"header_event\0" + self.sized("")
        data += self.pack("II", 0, 1) + b"farm\0" + self.pack("I", len(EVENTS))
        for event, name in enumerate(EVENTS, 1):
            data += self.sized(FORMAT.format(name=name, id=100 + event, word=self.word))
        return data + self.pack("IIQ", 0, 0, 0)

    def __bytes__(self):
        features = [self.tracing_data(), self.pack("I", 8) + padded(b"barn\0")]
        bits = self.pack("8I", 0b1010, *[0] * 7) if self.word == 4 else self.pack("4Q", 0b1010, 0, 0, 0)
        attrs = b"".join(self.attr(event) + self.pack("QQ", 96 + 8 * event, 8) for event in (1, 2))
        start = 120 + len(attrs)
        header = self.pack("9Q", 0x32454C4946524550, 104, 128, 120, len(attrs), start, len(self.data), 0, 0) + bits
        first = start + len(self.data) + 32
        table = self.pack("4Q", first, len(features[0]), first + len(features[0]), len(features[1]))
        return header + self.pack("QQ", 1, 2) + attrs + self.data + table + b"".join(features)
