//! The Python program, as the envs' workers need to know it.

use std::path::PathBuf;

use pyo3::prelude::*;
use stoke_envs::PythonCaller;
use stoke_train::Catalog;

/// The fields of `Caller` in `_caller.py`.
#[derive(FromPyObject)]
pub(crate) struct Caller {
    interpreter: PathBuf,
    folder: PathBuf,
    num_envs: Option<usize>,
    trusts: bool,
}

impl Caller {
    pub(crate) fn catalog(self) -> Catalog {
        let (Self { interpreter, folder, num_envs, trusts }, mut catalog) =
            (self, Catalog::builtin());
        catalog.envs_mut().set_python_caller(PythonCaller { interpreter, folder, num_envs });
        if trusts {
            catalog.trust_stored_code();
        }
        catalog
    }
}
