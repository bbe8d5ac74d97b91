// Conversions that meet others: at the same time, or through what an earlier one has left.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { CONVERT_MODEL, convert, scratchFolder, summaryOf, withSettings, writeGraph } from '../support/convert.js';
import { snapshot } from '../support/files.js';
import { seeded } from '../support/tensors.js';
import { SCALED } from './fixtures.js';

const model = writeGraph(SCALED);
const litterIn = (folder) => readdirSync(folder).filter((name) => name.startsWith('.netkiln-'));

/** Adds constants that are too large to be listed in a JSON graph. */
function withTensors(seed, count) {
  const random = seeded(seed);
  const constants = Array.from({ length: count }, (_, k) => ({ name: `w${k}`, ...random([2000]) }));
  return writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [2000] }],
    constants,
    nodes: [{ op: 'Sum', inputs: ['x', ...constants.map(({ name }) => name)], outputs: ['y'] }],
    outputs: ['y'],
  });
}

/** Starts them all into one folder, again and again. Each time the folder must be what one of them makes alone. */
async function assertOneWins(commands) {
  const run = (args, cwd) => summaryOf(args, { cwd }).then(() => cwd);
  const alone = await Promise.all(commands.map(async (args) => snapshot(await run(args, scratchFolder()))));
  const cwd = scratchFolder();
  // The npm package takes longer to start, and so meets its rivals less often whatever is done.
  for (let round = 0; round < (process.env.NETKILN_CONVERTER ? 3 : 24); round++) {
    if (round % 2 === 0) rmSync(join(cwd, 'out'), { recursive: true, force: true });
    await Promise.all(commands.map((args) => run(args, cwd)));
    const found = snapshot(cwd);
    const names = (files) => Object.keys(files).sort().join();
    assert.deepEqual(
      found,
      alone.find((files) => names(files) === names(found)),
    );
  }
}

/** Stops a conversion while it has temporary files in `tmp`. It then still runs as far as others can tell. */
async function stopAtWork(child, tmp) {
  for (;;) {
    assert.equal(child.exitCode, null, 'the conversion ended before it was seen to work');
    child.kill('SIGSTOP');
    await sleep(5);
    if (litterIn(tmp).length > 0) return;
    child.kill('SIGCONT');
    await sleep(10);
  }
}

test('of simultaneous conversions into one folder, all succeed and one wins whole', () =>
  assertOneWins(
    ['webgl', 'webgpu', 'webgl,webgpu'].map((backend) => [
      model,
      '-o',
      'out/model',
      '--backend',
      backend,
      '--emit-source',
    ]),
  ));

test('the same holds for --to-json', () =>
  assertOneWins([2, 3, 4].map((count) => [withTensors(count, count), '--to-json', 'out/graph.json'])));

test('what a killed conversion has left goes with the next, and what a running one needs stays', async (t) => {
  const [root, tmp] = [scratchFolder(), scratchFolder()];
  const settings = withSettings({ TMPDIR: tmp });
  const convertAgain = (out) => convert(model, ['--backend', 'webgl'], join(root, out), settings.env);
  const victim = spawn(CONVERT_MODEL, [model, '-o', join(root, 'other'), '--verify'], { ...settings, stdio: 'ignore' });
  t.after(() => victim.kill('SIGKILL'));
  await stopAtWork(victim, tmp);
  const [name] = litterIn(tmp);
  const places = [tmp, root, join(root, 'out')];
  for (const folder of places.slice(1)) mkdirSync(join(folder, name, 'new'), { recursive: true });
  mkdirSync(join(root, 'out/.netkiln-mine'));
  await convertAgain('out');
  assert.ok(places.every((folder) => litterIn(folder).includes(name)));

  mkdirSync(join(root, 'out', name.replace('work', 'turn')));
  victim.kill('SIGKILL');
  await once(victim, 'exit');
  // The compilers that it started may write for a little longer.
  for (let tries = 0; tries === 0 || (tries < 100 && litterIn(tmp).length > 0); tries++) await convertAgain('out');
  assert.deepEqual(places.map(litterIn), [[], [], ['.netkiln-mine']]);
});

test('Ctrl-C while the tensors of --to-json are written leaves none of them', async () => {
  const source = withTensors(1, 400);
  for (let hasCaught = false; !hasCaught; ) {
    const cwd = scratchFolder();
    const child = spawn(CONVERT_MODEL, [source, '--to-json', 'graph.json'], { cwd, stdio: 'ignore' });
    const ended = once(child, 'exit');
    const isWriting = () => litterIn(cwd).some((name) => existsSync(join(cwd, name, 'new/graph.0.npy')));
    while (child.exitCode === null && !isWriting()) await sleep(1);
    child.kill('SIGINT');
    const [status, signal] = await ended;
    // A signal that comes while the files are moved is too late, and then the conversion succeeds.
    hasCaught = signal === 'SIGINT';
    assert.deepEqual([status, readdirSync(cwd).length], hasCaught ? [null, 0] : [0, 401]);
  }
});

test("Ctrl-C while a folder's files are written leaves the earlier output, or succeeds", async () => {
  const flags = ['-o', 'out', '--backend', 'webgpu', '--shard', '0.01'];
  const [source, earlier, later] = [withTensors(1, 200), scratchFolder(), scratchFolder()];
  await summaryOf([model, ...flags], { cwd: earlier });
  await summaryOf([source, ...flags], { cwd: later });
  for (let hasCaught = false; !hasCaught; ) {
    const cwd = scratchFolder();
    cpSync(earlier, cwd, { recursive: true });
    const child = spawn(CONVERT_MODEL, [source, ...flags], { cwd, stdio: 'ignore' });
    const ended = once(child, 'exit');
    const isWriting = () => litterIn(join(cwd, 'out')).some((name) => existsSync(join(cwd, 'out', name, 'new')));
    while (child.exitCode === null && !isWriting()) await sleep(1);
    child.kill('SIGINT');
    const [status, signal] = await ended;
    hasCaught = signal === 'SIGINT';
    assert.deepEqual([status, snapshot(cwd)], hasCaught ? [null, snapshot(earlier)] : [0, snapshot(later)]);
  }
});

test("Ctrl-C ends the wait for another conversion's turn, and leaves the earlier output", async (t) => {
  const [out, tmp] = [scratchFolder(), scratchFolder()];
  await convert(model, ['--backend', 'webgl'], out);
  const earlier = snapshot(out);
  const settings = { ...withSettings({ TMPDIR: tmp }), stdio: 'ignore' };
  const child = spawn(CONVERT_MODEL, [model, '-o', out, '--verify'], settings);
  const ended = once(child, 'exit');
  t.after(() => child.kill('SIGKILL'));
  await stopAtWork(child, tmp);
  const rival = litterIn(tmp)[0].replace('work', 'turn');
  mkdirSync(join(out, rival));
  child.kill('SIGCONT');
  while (child.exitCode === null && !litterIn(out).some((name) => existsSync(join(out, name, 'new')))) await sleep(5);
  // An earlier signal would find it still writing its few files, which another test covers.
  await sleep(500);
  child.kill('SIGINT');
  assert.deepEqual(await ended, [null, 'SIGINT']);
  assert.deepEqual(snapshot(out), { ...earlier, [rival]: null });
});

test('--to-json clears the tensors of one that was killed while it moved them', async () => {
  const [many, two, fresh] = [withTensors(1, 400), withTensors(2, 2), scratchFolder()];
  await summaryOf([two, '--to-json', 'graph.json'], { cwd: fresh });
  for (let hasCaught = false; !hasCaught; ) {
    const cwd = scratchFolder();
    const child = spawn(CONVERT_MODEL, [many, '--to-json', 'graph.json'], { cwd, stdio: 'ignore' });
    const ended = once(child, 'exit');
    while (child.exitCode === null && !readdirSync(cwd).some((name) => name.endsWith('.npy'))) await setImmediate();
    child.kill('SIGKILL');
    await ended;
    hasCaught = !existsSync(join(cwd, 'graph.json'));
    await summaryOf([two, '--to-json', 'graph.json'], { cwd });
    assert.deepEqual(snapshot(cwd), snapshot(fresh));
  }
});

test("--to-json over an earlier graph replaces that graph's tensors, and no one else's", async () => {
  const [cwd, fresh] = [scratchFolder(), scratchFolder()];
  const write = (source, folder = cwd) => summaryOf([source, '--to-json', 'my "graph".json'], { cwd: folder });
  const [three, two] = [withTensors(1, 3), withTensors(2, 2)];
  await write(two, fresh);
  await write(three);
  writeFileSync(join(cwd, 'my "graph".7.npy'), 'mine');
  await write(two);
  assert.deepEqual(snapshot(cwd), { ...snapshot(fresh), 'my "graph".7.npy': 'mine' });

  copyFileSync(join(cwd, 'my "graph".json'), join(cwd, 'copy.json'));
  await write(three);
  const { 'my "graph".json': _, ...tensors } = snapshot(fresh);
  assert.partialDeepStrictEqual(snapshot(cwd), tensors);
  assert.equal(readdirSync(cwd).length, 2 + 2 + 3 + 1);
});
