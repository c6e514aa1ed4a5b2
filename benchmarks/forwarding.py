"""**TCP over MRC.** On the default fabric, one iperf3 connection runs [over MRC](programs.md#any-tcp-program-over-mrc),
and another beside it as plain TCP. Rates are shares of the NIC's eight ports, from the third second to the tenth.
"""

from benchmarks.harness import report
from mrclab.drills import load_drill, run_drill

TARGET = 0.8

if __name__ == "__main__":
    traffic = [{"name": "over", "tcp": ["h0", "h7"], "over": "mrc"}, {"name": "plain", "tcp": ["h2", "h5"]}]
    figures = [{"metric": "goodput", "of": each["name"], "during": ["3s", "10s"]} for each in traffic]
    result = run_drill(load_drill({"duration": "10s", "traffic": traffic, "report": figures}))
    over, plain = ((each.measured or 0) / (result.line_rate_bps or 1) for each in result.measurements)
    report("Over MRC", f"{over:.1%}", f"{TARGET:.0%}", over >= TARGET)
    report("Plain TCP", f"{plain:.1%}")
