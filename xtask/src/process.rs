//! Child processes with a timeout.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

/// The timeout of each process that a test runs. It includes the time that cargo waits for the lock
/// on the shared target directory.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Bounds the memory for output that has been read from the pipes but not yet consumed.
const MAX_QUEUED_EVENTS: usize = 4096;
const READ_BUFFER_SIZE: usize = 64 * 1024;

/// A running command in its own process group, with no stdin and with captured stdout and stderr.
///
/// The group is killed if the timeout expires, if this value is dropped before [`Self::wait`]
/// returns, or if the current process exits. The [`Read`] implementation streams stdout.
pub struct ChildProcess {
    command_line: String,
    timeout: Duration,
    start_time: Instant,
    group: ProcessGroup,
    events: Receiver<io::Result<Event>>,
    stdout: VecDeque<u8>,
    stderr: Vec<u8>,
    exit_status: Option<ExitStatus>,
}

enum Event {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit(ExitStatus),
}

/// A process group whose leader kills all members when its stdin is closed.
///
/// Ctrl-C does not reach a background process group, but the kernel closes the pipe when the
/// current process exits for any reason.
struct ProcessGroup {
    leader: Child,
}

impl ChildProcess {
    /// Spawns `command` with [`DEFAULT_TIMEOUT`].
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_with_timeout(command, DEFAULT_TIMEOUT)
    }

    /// Spawns `command`. Waiting and reading fail once `timeout` has elapsed since this call.
    pub fn spawn_with_timeout(command: &mut Command, timeout: Duration) -> Result<Self> {
        let command_line = format!("{command:?}");
        let group = ProcessGroup::new()?;
        command.process_group(group.leader.id().try_into()?);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot spawn {command_line}"))?;

        let (sender, events) = mpsc::sync_channel(MAX_QUEUED_EVENTS);
        let stdout_pipe = child.stdout.take().expect("stdout is piped");
        let stderr_pipe = child.stderr.take().expect("stderr is piped");
        spawn_pipe_reader(stdout_pipe, Event::Stdout, sender.clone());
        spawn_pipe_reader(stderr_pipe, Event::Stderr, sender.clone());
        thread::spawn(move || sender.send(child.wait().map(Event::Exit)));

        Ok(Self {
            command_line,
            timeout,
            start_time: Instant::now(),
            group,
            events,
            stdout: VecDeque::new(),
            stderr: Vec::new(),
            exit_status: None,
        })
    }

    /// Waits until the process has exited and both pipes are closed. Returns the unread output.
    ///
    /// On a timeout, the error contains the command line and the output so far.
    pub fn wait(mut self) -> Result<Output> {
        while self.receive_event()? {}
        // Remaining members keep running, so that a test can detect a leaked process.
        self.group.kill_leader()?;
        let status = self.exit_status.context("the process has no exit status")?;
        Ok(Output { status, stdout: self.stdout.into(), stderr: self.stderr })
    }

    /// Sends `SIGKILL` to every process in the group.
    pub fn kill_group(&mut self) {
        self.group.kill_members();
    }

    /// Blocks for the next event. Returns `false` if all events have been received.
    fn receive_event(&mut self) -> Result<bool> {
        // `recv_timeout` alone would never expire for a process that writes continuously.
        let result = match self.timeout.checked_sub(self.start_time.elapsed()) {
            Some(remaining_time) => self.events.recv_timeout(remaining_time),
            None => Err(RecvTimeoutError::Timeout),
        };
        match result {
            Ok(event) => self.record_event(event?),
            Err(RecvTimeoutError::Disconnected) => return Ok(false),
            Err(RecvTimeoutError::Timeout) => bail!(self.handle_timeout()),
        }
        Ok(true)
    }

    fn record_event(&mut self, event: Event) {
        match event {
            Event::Stdout(bytes) => self.stdout.extend(bytes),
            Event::Stderr(bytes) => self.stderr.extend(bytes),
            Event::Exit(status) => self.exit_status = Some(status),
        }
    }

    /// Kills the group and returns the error message.
    fn handle_timeout(&mut self) -> String {
        self.kill_group();
        // A process outside the group can keep the pipes open, so this does not wait for EOF.
        let queued_events: Vec<_> = self.events.try_iter().take(MAX_QUEUED_EVENTS).collect();
        for event in queued_events.into_iter().flatten() {
            self.record_event(event);
        }
        format!(
            "timeout after {:?}: {}\n--- stdout\n{}\n--- stderr\n{}",
            self.timeout,
            self.command_line,
            String::from_utf8_lossy(self.stdout.make_contiguous()),
            String::from_utf8_lossy(&self.stderr),
        )
    }
}

impl Read for ChildProcess {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.stdout.is_empty() && self.receive_event().map_err(io::Error::other)? {}
        self.stdout.read(buffer)
    }
}

impl ProcessGroup {
    fn new() -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read line; kill -s KILL 0"]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let leader = shell.spawn().context("cannot spawn /bin/sh as a process group leader")?;
        Ok(Self { leader })
    }

    /// Has no effect after [`Self::kill_leader`].
    fn kill_members(&mut self) {
        drop(self.leader.stdin.take());
        // `wait` fails only if the leader has already been reaped.
        drop(self.leader.wait());
    }

    fn kill_leader(&mut self) -> io::Result<()> {
        self.leader.kill()?;
        self.leader.wait()?;
        Ok(())
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill_members();
    }
}

/// Sends the data from `pipe` to `sender` until EOF, or until the receiver is dropped.
fn spawn_pipe_reader(
    mut pipe: impl Read + Send + 'static,
    create_event: fn(Vec<u8>) -> Event,
    sender: SyncSender<io::Result<Event>>,
) {
    thread::spawn(move || {
        let mut buffer = vec![0; READ_BUFFER_SIZE];
        loop {
            let event = match pipe.read(&mut buffer) {
                Ok(0) => break,
                Ok(length) => Ok(create_event(buffer[..length].to_vec())),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => Err(error),
            };
            if sender.send(event).is_err() {
                break;
            }
        }
    });
}
