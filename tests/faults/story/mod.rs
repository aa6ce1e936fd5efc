//! The life of every plugin's samples, told twice undisturbed and then again under faults.
//!
//! After each chapter, a disturbed telling must stand where the undisturbed ones stood, have
//! deleted nothing that they kept, have changed no generated secret, and be silent. Generated
//! values are those in which the two undisturbed tellings differ.

pub mod cast;
mod chapter;
mod judge;
mod stage;
mod upheaval;
mod world;

use crate::proxy::Fault;
use crate::{Random, random, setting};
use chapter::Chapter;
use judge::{Expected, Outcome};
use pintle_tests::*;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use stage::Stage;
use std::time::Instant;
use upheaval::Upheaval;

#[test]
fn all_plugins_converge_through_faults() {
    use Chapter::*;
    let (mut random, mut stage) = (random(), Stage::new(false));
    let story = rehearse(&mut stage, &[Create, Update, Swap, Delete]);
    let upheaval = |chapter| (chapter == Update).then_some(Upheaval::RevokedRight);
    perform(&mut stage, &story, &mut random, 2, upheaval);
    let state = stage.proxy.state();
    assert!(
        state.kills() >= 2 && state.faults() >= 20,
        "too little went wrong: {:?}",
        state.struck
    );
}

#[test]
#[ignore = "long; run it with `cargo xtask faults`"]
fn the_whole_story_holds_through_every_fault() {
    let (mut random, mut stage) = (random(), Stage::new(true));
    let (kills, faults) = (setting("KILLS", 200) as usize, setting("FAULTS", 1000) as usize);
    let (start, story) = (Instant::now(), rehearse(&mut stage, Chapter::ALL));
    let (mut waiting, mut made) = (Vec::new(), 0);
    for telling in 1.. {
        let mut dice = <Random as rand::SeedableRng>::seed_from_u64(random.random());
        perform(&mut stage, &story, &mut random, 8, |chapter| {
            if waiting.is_empty() {
                waiting = Upheaval::ALL.to_vec();
                waiting.shuffle(&mut dice);
            }
            let upheaval = waiting.pop_if(|it| it.suits(chapter) && dice.random_bool(0.3));
            upheaval.inspect(|_| made += 1)
        });
        let state = stage.proxy.state();
        let (killed, struck, seconds) = (state.kills(), state.faults(), start.elapsed().as_secs());
        println!(
            "telling {telling} held: {killed} kills, {struck} faults, {made} upheavals, {seconds} s"
        );
        if killed >= kills && struck >= faults && made >= Upheaval::ALL.len() {
            return println!("{:#?}", state.struck);
        }
    }
}

fn rehearse(stage: &mut Stage, chapters: &[Chapter]) -> Vec<(Chapter, Expected)> {
    let [first, second] = [(); 2].map(|()| {
        stage.reset();
        let tell = |&chapter: &Chapter| {
            let before = stage.begin(chapter);
            let is_over = poll(PATIENCE, || stage.is_at_rest(chapter).then_some(()));
            assert!(is_over.is_some(), "{chapter:?} does not end: {}", stage.unrest(chapter));
            let outcome = Outcome::new(stage, before);
            outcome.assert_fits(chapter);
            outcome
        };
        chapters.iter().map(tell).collect::<Vec<_>>()
    });
    let pairs = chapters.iter().zip(first.into_iter().zip(second));
    pairs
        .map(|(&chapter, (first, second))| (chapter, Expected::new(chapter, first, second)))
        .collect()
}

fn perform(
    stage: &mut Stage,
    story: &[(Chapter, Expected)],
    random: &mut Random,
    most_kills: usize,
    mut upheaval: impl FnMut(Chapter) -> Option<Upheaval>,
) {
    stage.reset();
    for (chapter, expected) in story {
        let (chapter, upheaval) = (*chapter, upheaval(*chapter));
        // A new process would have live watches, and no lease to lose.
        let is_spared = matches!(upheaval, Some(Upheaval::DeadWatches | Upheaval::FrozenLeader));
        let kills = if is_spared { 0 } else { most_kills };
        let lines = plan(random, expected.writes, kills);
        println!(
            "{chapter:?} with {upheaval:?}, and for {} writes {:?}",
            expected.writes, lines[1]
        );

        let aftermath = upheaval.map(|upheaval| upheaval.prepare(stage));
        let mut state = stage.proxy.state();
        state.lines = lines;
        if upheaval.is_some() {
            state.lines[1].push_front((random.random_range(0..=expected.writes / 3), Fault::Hold));
        }
        drop(state);
        let before = stage.begin(chapter);
        aftermath.iter().for_each(|it| it.strike(stage, random));
        expected.wait_for(stage, chapter);

        stage.proxy.state().lines = Default::default();
        aftermath.into_iter().for_each(|it| it.end(stage));
        let is_silent = poll(PATIENCE, || stage.is_at_rest(chapter).then_some(()));
        assert!(
            is_silent.is_some(),
            "after {chapter:?} there is no rest: {}",
            stage.unrest(chapter)
        );
        expected.assert_met_by(chapter, &Outcome::new(stage, before));
    }
    stage.assert_nothing_shows(story.iter().flat_map(|(_, expected)| &expected.secret_keys));
}

/// Faults for reads, and for a chapter of about so many writes. Failures in a row double a
/// parent's backoff, so a chapter of few writes gets few.
fn plan(
    random: &mut Random,
    writes: usize,
    kills: usize,
) -> [std::collections::VecDeque<(usize, Fault)>; 2] {
    let mut faults: Vec<_> =
        (0..writes.div_ceil(2).min(24)).map(|_| Fault::for_write(random)).collect();
    let kill = |_| *[Fault::KillBefore, Fault::KillAfter].choose(random).unwrap();
    faults.extend((0..kills.min(writes.div_ceil(3))).map(kill));
    faults.shuffle(random);
    let gap = 2 * writes / faults.len().max(1);
    let for_writes =
        faults.into_iter().map(|fault| (random.random_range(0..=gap), fault)).collect();
    let for_reads = (0..8).map(|_| (random.random_range(0..20), Fault::for_read(random))).collect();
    [for_reads, for_writes]
}
