# Prints, as one JSON line for each stop, the [function, file, line] of every frame.
set backtrace past-main on
set backtrace past-entry on
handle SIGUSR1 nostop noprint pass
python
import json

def frames():
    frame = gdb.newest_frame()
    while frame:
        place = frame.find_sal()
        yield frame.name(), place.symtab and place.symtab.filename, place.line
        frame = frame.older()

gdb.execute("run")
while gdb.selected_inferior().pid:
    print("STACK", json.dumps(list(frames())))
    gdb.execute("continue")
end
