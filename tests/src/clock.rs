//! A clock that can be made to jump, for every process of a sandbox.

use crate::Sandbox;
use std::fs;

impl Sandbox {
    pub fn fake_the_clock(&mut self) {
        let library = self.sh("ls /usr/lib/*/faketime/libfaketime.so.1");
        // libfaketime names its shared memory by pid, and exits if a killed process of another run left some.
        self.sh("mount -t tmpfs none /dev/shm");
        self.set_clock(0);
        self.set("LD_PRELOAD", library);
        self.set("FAKETIME_TIMESTAMP_FILE", self.root.join("clock").display());
        ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"]
            .iter()
            .for_each(|name| self.set(name, 1));
    }

    pub fn set_clock(&self, offset_seconds: i64) {
        fs::write(self.root.join("next-clock"), format!("{offset_seconds:+}\n")).unwrap();
        fs::rename(self.root.join("next-clock"), self.root.join("clock")).unwrap();
    }
}
