//! Hardware graphs, on `wgpu` and `cuda`.
//!
//! A graph works in place on buffers that stay put, while a tensor never changes. So the graph has buffers of its own: a
//! source is copied in unless it is there already, and each group of results is copied out by one kernel.

mod arena;
mod copy;
mod launch;

use burn::backend::ir::TensorId;
use burn::backend::{DispatchDevice, DispatchTensor};
use burn::tensor::Device;

use arena::Arena;
use launch::Launches;

/// The tensors of a group share one buffer, which lives as long as any of them.
type Groups = Vec<Vec<DispatchTensor>>;

/// Whether the device can record a [`Graph`].
pub fn has_graphs(device: &Device) -> bool {
    let is_cube =
        matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Cube(_));
    if is_cube {
        // The device may not be from `stoke-backend`, which has done this.
        crate::set_up_fusion();
    }
    is_cube
}

/// A function's launches, which replay as one.
#[derive(Debug)]
pub struct Graph {
    launches: Launches,
    /// The sources that the first group of results replaces, and the others.
    sources: [Arena; 2],
    results: Vec<Arena>,
    /// The tensor whose values each source has now.
    held: Vec<Option<TensorId>>,
}

impl Graph {
    /// Records `function`, which gets tensors like `sources` and must keep none of them, nor panic. Its first group of
    /// results are the next values of the first `carried` sources. No tensor has autodiff.
    ///
    /// Besides the graph, it returns what an ordinary run gave for `sources`.
    ///
    /// # Errors
    ///
    /// If `function` gives `None` or changing shapes, or the device cannot record what it does.
    pub fn record(
        sources: &[DispatchTensor],
        carried: usize,
        function: &mut dyn FnMut(Vec<DispatchTensor>) -> Option<Groups>,
    ) -> Result<(Self, Groups), String> {
        let device = sources.first().and_then(arena::device).ok_or("its device has no graphs")?;
        let arenas =
            [Arena::new(device, &sources[..carried])?, Arena::new(device, &sources[carried..])?];
        let (mut results, mut ordinary) = (Vec::new(), Vec::new());
        let launches = Launches::record(DispatchDevice::Cube(device.clone()), |is_recording| {
            if !is_recording {
                places(&arenas)
                    .zip(sources)
                    .for_each(|((arena, at), source)| arena.write(at, source));
            }
            let groups = function(arenas.iter().flat_map(Arena::views).collect()).ok_or(
                "it failed while it was recorded, most likely because it reads a value back",
            )?;
            if results.is_empty() {
                results = groups
                    .iter()
                    .map(|group| Arena::new(device, group))
                    .collect::<Result<_, _>>()?;
            }
            let fits = results.len() == groups.len()
                && groups.first().is_some_and(|next| arenas[0].fits(next))
                && results.iter().zip(&groups).all(|(arena, group)| arena.fits(group));
            if !fits {
                return Err("the shapes of its results change from call to call".into());
            }
            // A result may be one of the sources, so none of those is overwritten until all results are safe.
            for ((arena, at), result) in places(&results).zip(groups.iter().flatten()) {
                arena.write(at, result);
            }
            if carried > 0 {
                results[0].copy_to(&arenas[0]);
            }
            if !is_recording {
                ordinary = results.iter().map(Arena::snapshot).collect();
            }
            Ok(())
        })?;
        Ok((Self { launches, sources: arenas, results, held: vec![None; sources.len()] }, ordinary))
    }

    /// The function's results for `sources`.
    ///
    /// # Panics
    ///
    /// If those differ in a shape, a dtype or the device from the recorded ones, or this is another thread.
    pub fn replay(&mut self, sources: &[DispatchTensor]) -> Groups {
        let (carried, others) = sources.split_at(self.sources[0].len());
        assert!(
            self.sources[0].fits(carried) && self.sources[1].fits(others),
            "the sources do not fit the graph"
        );
        for (((arena, at), source), held) in places(&self.sources).zip(sources).zip(&mut self.held)
        {
            if std::mem::replace(held, arena::id(source)) != *held {
                arena.write(at, source);
            }
        }
        self.launches.replay();
        let groups: Groups = self.results.iter().map(Arena::snapshot).collect();
        self.held.iter_mut().zip(&groups[0]).for_each(|(held, next)| *held = arena::id(next));
        groups
    }
}

/// Each tensor's arena, and its number there.
fn places(arenas: &[Arena]) -> impl Iterator<Item = (&Arena, usize)> {
    arenas.iter().flat_map(|arena| (0..arena.len()).map(move |at| (arena, at)))
}
