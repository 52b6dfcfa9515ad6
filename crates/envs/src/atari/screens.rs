use stoke_spaces::{Batch, Space};

use super::AtariConfig;
use super::resize::AreaResize;
use crate::{Error, Observation, Result};

/// Turns the emulators' screens into observations, keeping a stack of images for each env.
#[derive(Debug)]
pub(crate) struct Screens {
    config: AtariConfig,
    resize: AreaResize,
    screen_len: usize,
    /// Each env's last screen, and its resize.
    latest: Vec<[Vec<u8>; 2]>,
    /// Laid out as the observations are.
    stacks: Vec<Vec<u8>>,
}

impl Screens {
    /// Prepares for `envs` emulators whose grey screens are samples of `screen`.
    pub(crate) fn new(config: &AtariConfig, screen: &Space, envs: usize) -> Result<Self> {
        let size = config.screen_size;
        let shape = if let Space::Box(screen) = screen { screen.shape() } else { &[] };
        match *shape {
            [height, width] if size <= height.min(width) => Ok(Self {
                config: config.clone(),
                resize: AreaResize::new(height, width, size),
                screen_len: height * width,
                latest: vec![[vec![0; height * width], vec![0; size * size]]; envs],
                stacks: vec![vec![0; config.frame_stack * size * size]; envs],
            }),
            _ => Err(Error::InvalidConfig(format!(
                "atari.screen_size {size} needs a grey screen at least as large, found {screen}"
            ))),
        }
    }

    pub(crate) fn space(&self) -> Result<Space> {
        let AtariConfig { frame_stack: stack, screen_size: size, .. } = self.config;
        let shape =
            if self.config.channels_first { [stack, size, size] } else { [size, size, stack] };
        Ok(if self.config.scale {
            Space::uniform_box(0.0_f32, 1.0, &shape)?
        } else {
            Space::uniform_box(0_u8, 255, &shape)?
        })
    }

    /// The bytes in one screen.
    pub(crate) fn screen_len(&self) -> usize {
        self.screen_len
    }

    /// Takes each env's stack from its last observation.
    pub(crate) fn restore(&mut self, observations: &Batch) -> Result<()> {
        for (env, stack) in self.stacks.iter_mut().enumerate() {
            if self.config.scale {
                let greys = observations.row::<f32>(env)?.iter().map(|x| (x * 255.0).round() as u8);
                *stack = greys.collect();
            } else {
                stack.copy_from_slice(observations.row(env)?);
            }
        }
        Ok(())
    }

    /// Adds a screen to an env's stack and writes the stack. An episode's first screen fills it.
    pub(crate) fn observe(
        &mut self,
        env: usize,
        screen: &[u8],
        first: bool,
        out: &mut Observation,
    ) -> Result<()> {
        let [before, image] = &mut self.latest[env];
        self.resize.update(before, screen, image);
        before.copy_from_slice(screen);
        let (stack, depth) = (&mut self.stacks[env], self.config.frame_stack);
        for _ in 0..if first { depth } else { 1 } {
            if self.config.channels_first {
                stack.copy_within(image.len().., 0);
                stack[(depth - 1) * image.len()..].copy_from_slice(image);
            } else {
                stack.copy_within(1.., 0);
                for (pixel, &grey) in stack.chunks_exact_mut(depth).zip(&*image) {
                    pixel[depth - 1] = grey;
                }
            }
        }
        if !self.config.scale {
            return out.set(stack);
        }
        let scaled = out.sample_mut().as_mut_slice().map_err(Error::InvalidObservation)?;
        scaled.iter_mut().zip(stack).for_each(|(out, grey)| *out = f32::from(*grey) / 255.0);
        Ok(())
    }
}
