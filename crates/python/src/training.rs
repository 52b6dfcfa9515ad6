//! A run on threads of its own, which the Python thread that started it steers.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde_json::Value;
use stoke_envs::Call;
use stoke_train::{
    AgentResult, Catalog, ErrorKind, Event, Layers, Outcome, Run, Shutdown, Visit, World,
};

use crate::caller::Caller;
use crate::messages::{Message, listener};
use crate::{numbers, raised, refused};

/// The longest that Python waits before it can handle a signal, or draw its progress.
const TICK: Duration = Duration::from_millis(100);
/// Twice the usual stack of a main thread, on which the command trains.
const STACK_BYTES: usize = 16 << 20;

/// What Python's callback asks of the run.
enum Request {
    Log(String, f64),
    Call(Call, Sender<stoke_train::Result<Vec<Value>>>),
    GoOn { ends: bool },
}

/// A run that is under way.
#[pyclass(frozen, module = "stoke_rl._native")]
pub(crate) struct Training {
    messages: Mutex<Receiver<Message>>,
    /// The channel to the run. It is gone once no callback will answer.
    requests: Mutex<Option<Sender<Request>>>,
    shutdown: Shutdown,
    steps: Arc<AtomicU64>,
    thread: Mutex<Option<JoinHandle<PyResult<bool>>>>,
}

#[pymethods]
impl Training {
    /// Starts a run whose settings are those of `config`, and then each `KEY=VALUE`.
    #[new]
    fn new(
        caller: Caller,
        config: Option<PathBuf>,
        assignments: Vec<String>,
        folder: Option<PathBuf>,
        resumes: bool,
        has_callback: bool,
    ) -> PyResult<Self> {
        let mut layers = Layers::new();
        config.iter().try_for_each(|file| layers.file(file).map(drop)).map_err(refused)?;
        assignments.iter().try_for_each(|it| layers.set(it).map(drop)).map_err(refused)?;
        let ((to_python, messages), (to_run, requests)) = (mpsc::channel(), mpsc::channel());
        let (shutdown, steps) = (Shutdown::new(), Arc::<AtomicU64>::default());
        let job = Job {
            catalog: caller.catalog(),
            layers,
            folder,
            resumes,
            has_callback,
            messages: to_python,
            requests,
            shutdown: shutdown.clone(),
            steps: steps.clone(),
        };
        let thread = thread::Builder::new().name("stoke-run".into()).spawn(|| job.run())?;
        let requests = has_callback.then_some(to_run).into();
        Ok(Self {
            messages: messages.into(),
            requests,
            shutdown,
            steps,
            thread: Some(thread).into(),
        })
    }

    /// The next message, if one comes soon.
    fn receive(&self, py: Python) -> Option<Message> {
        py.detach(|| locked(&self.messages).recv_timeout(TICK).ok())
    }

    #[getter]
    fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// Waits for the run, and tells whether it is complete.
    fn join(&self, py: Python) -> PyResult<bool> {
        let thread = locked(&self.thread).take().ok_or_else(|| refused("the run was joined"))?;
        py.detach(|| thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    /// Makes the run save and stop.
    fn stop(&self) {
        self.shutdown.request();
    }

    /// [`stop`](Self::stop), with no more waiting for the callback.
    fn abandon(&self) {
        self.stop();
        locked(&self.requests).take();
    }

    fn log(&self, key: String, value: f64) -> PyResult<()> {
        self.send(Request::Log(key, value))
    }

    /// Takes a `Call`, and gives the envs' results, both as JSON.
    fn call_envs(&self, py: Python, call: &str) -> PyResult<String> {
        let (sender, answer) = mpsc::channel();
        self.send(Request::Call(serde_json::from_str(call).map_err(refused)?, sender))?;
        let results = py.detach(move || answer.recv()).map_err(|_| is_over())?;
        Ok(Value::from(results.map_err(raised)?).to_string())
    }

    fn go_on(&self, ends: bool) -> PyResult<()> {
        self.send(Request::GoOn { ends })
    }
}

impl Training {
    fn send(&self, request: Request) -> PyResult<()> {
        locked(&self.requests).as_ref().and_then(|it| it.send(request).ok()).ok_or_else(is_over)
    }
}

impl Drop for Training {
    fn drop(&mut self) {
        self.stop();
    }
}

fn is_over() -> PyErr {
    PyRuntimeError::new_err("the run is over")
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The run's side.
struct Job {
    catalog: Catalog,
    layers: Layers,
    folder: Option<PathBuf>,
    resumes: bool,
    has_callback: bool,
    messages: Sender<Message>,
    requests: Receiver<Request>,
    shutdown: Shutdown,
    steps: Arc<AtomicU64>,
}

impl Drop for Job {
    fn drop(&mut self) {
        self.tell(Message::Ended {});
    }
}

impl Job {
    /// Trains in a pool of its own, so that each run in a process can have its own `threads`.
    fn run(self) -> PyResult<bool> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads().unwrap_or(0));
        let pool = pool.stack_size(STACK_BYTES).build().map_err(refused)?;
        let listener = listener(self.messages.clone());
        pool.install(move || tracing::subscriber::with_default(listener, || self.train()))
            .map_err(raised)
    }

    /// Settings that are wrong get their error from the run itself.
    fn threads(&self) -> Option<usize> {
        let mut layers = Layers::new();
        if let Some(folder) = self.folder.as_ref().filter(|_| self.resumes) {
            layers.file(folder.join("config.yaml")).ok()?;
        }
        self.catalog.stored_settings(layers.extend(&self.layers)).ok()?.threads()
    }

    fn train(&self) -> stoke_train::Result<bool> {
        let (catalog, world) = (&self.catalog, &World::single());
        let (run, folder) = match self.folder.clone() {
            Some(folder) if self.resumes => {
                match Run::resume(catalog, &folder, &self.layers, world) {
                    Err(over) if over.kind() == ErrorKind::Over => {
                        tracing::warn!("{over}");
                        return Ok(true);
                    }
                    run => (run?, folder),
                }
            }
            folder => {
                let settings = catalog.settings(&self.layers)?;
                let folder = folder.unwrap_or_else(|| settings.free_folder());
                (Run::new(settings, &folder, world)?, folder)
            }
        };
        let total = run.settings().steps();
        let watch = |event: Event| match event {
            Event::Started { steps, .. } => {
                self.steps.store(steps, Relaxed);
                self.tell(Message::Started { folder: folder.clone(), steps, total });
            }
            Event::Advanced { steps, row, .. } => {
                self.steps.store(steps, Relaxed);
                if let Some(row) = row.filter(|_| !self.has_callback) {
                    self.tell(Message::Row { numbers: numbers(row) });
                }
            }
            _ => {}
        };
        // A run with a callback waits at each row until its last checkpoint is on the disk.
        let outcome = match self.has_callback {
            true => run.train_with(&self.shutdown, watch, |visit| self.serve(visit))?,
            false => run.train(&self.shutdown, watch)?,
        };
        Ok(matches!(outcome, Outcome::Finished(_)))
    }

    fn serve(&self, visit: &mut Visit) -> AgentResult<()> {
        self.tell(Message::Row { numbers: numbers(visit.row()) });
        for request in &self.requests {
            match request {
                Request::Log(key, value) => visit.log(&key, value),
                Request::Call(call, answer) => answer.send(visit.call_envs(&call)).unwrap_or(()),
                Request::GoOn { ends } => {
                    if ends {
                        visit.end();
                    }
                    break;
                }
            }
        }
        Ok(())
    }

    fn tell(&self, message: Message) {
        // This fails only once Python has stopped listening.
        self.messages.send(message).unwrap_or(());
    }
}
