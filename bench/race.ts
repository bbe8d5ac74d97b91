// Times several contestants on one network. Each has a page of its own, and only one is at work at any moment.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser, Page } from 'playwright-core';
import { outputMismatch } from '../tests/support/tensors.js';
import type { Network } from './networks.ts';
import type { Contestant, Driver, Job } from './protocol.ts';
import type { Download, Row } from './results.ts';
import type { Site } from './site.ts';

declare const driver: Driver;

export interface Rules {
  /** For each contestant, of warming up and again of timing. A slow network overruns it. */
  readonly seconds: number;
  readonly minimumRounds: number;
  readonly coldStarts: number;
}

/** A contestant with the case that it runs, and that case's place on the site. */
export interface Entrant {
  readonly contestant: Contestant;
  readonly network: Network;
  readonly mounted: string;
}

const TURN_MS = 40;
const PAUSE_MS = 5;
/** Lets the previous contestant's threads stop spinning. After a short pause they still take a core from the next. */
const THREADED_PAUSE_MS = 150;

class Lane {
  readonly label: string;
  readonly network: Network;
  readonly job: Job;
  readonly runMs: number[] = [];
  readonly firstResultMs: number[] = [];
  page!: Page;
  download!: Download;

  constructor(label: string, { contestant, network, mounted }: Entrant) {
    const { feeds, externalData, step } = network;
    this.label = label;
    this.network = network;
    this.job = {
      ...contestant,
      source: `${mounted}/source`,
      converted: `${mounted}/converted`,
      externalData,
      isTwin: network.formats.length > 1,
      feeds,
      step,
    };
  }

  /** A new page has a process and caches of its own, so nothing is left from an earlier start. */
  async startCold(browser: Browser, site: Site): Promise<void> {
    await this.page?.close();
    this.page = await browser.newPage();
    await this.page.goto(site.url);
    site.takeDownload();
    this.firstResultMs.push(await this.page.evaluate((job) => driver.start(job), this.job));
    this.download = site.takeDownload();
  }

  time(milliseconds: number): Promise<number> {
    return this.page.evaluate((duration) => driver.time(duration), milliseconds);
  }

  async check(): Promise<void> {
    if (['fma-limit', 'wllama', 'transformers'].includes(this.job.engine)) return;
    const { expected, toleranceOfMax } = this.network;
    const difference = outputMismatch(await this.page.evaluate(() => driver.outputs()), expected, toleranceOfMax);
    if (difference) throw new Error(`wrong output: ${difference}`);
  }
}

/** A contestant that fails drops out, and the others go on. */
export async function race(
  { browser, site }: { browser: Browser; site: Site },
  entrants: Readonly<Record<string, Entrant>>,
  rules: Rules,
): Promise<Pick<Row, 'measurements' | 'failures'>> {
  const lanes = new Set(Object.entries(entrants).map(([label, entrant]) => new Lane(label, entrant)));
  const result: Pick<Row, 'measurements' | 'failures'> = { measurements: {}, failures: {} };

  async function inTurn(step: (lane: Lane) => Promise<unknown>): Promise<void> {
    for (const lane of lanes) {
      await sleep(lane.job.threads > 1 ? THREADED_PAUSE_MS : PAUSE_MS);
      await step(lane).catch(async (error: Error) => {
        result.failures[lane.label] = error.message.split('\n')[0].replace(/^page\.evaluate: (Error: )?/, '');
        lanes.delete(lane);
        await lane.page?.close();
      });
    }
  }

  await inTurn((lane) => lane.startCold(browser, site));
  // Start-up is compared only between netkiln, as it comes, and onnxruntime-web.
  const restarts = ({ job }: Lane) =>
    job.engine === 'onnxruntime-web' || (job.engine === 'netkiln' && job.relaxedSimd !== false);
  for (let start = 1; start < rules.coldStarts; ++start) {
    await inTurn(async (lane) => restarts(lane) && lane.startCold(browser, site));
  }

  // V8 optimises a function in the background once it is hot, and uses the result from its next call on.
  await inTurn((lane) => lane.time(lane.job.engine === 'fma-limit' ? TURN_MS : 1000 * rules.seconds));

  const end = performance.now() + 1000 * rules.seconds * lanes.size;
  for (let round = 0; lanes.size > 0 && (round < rules.minimumRounds || performance.now() < end); ++round) {
    await inTurn(async (lane) => lane.runMs.push(await lane.time(TURN_MS)));
  }

  await inTurn(async (lane) => {
    const { label, page, runMs, firstResultMs, download } = lane;
    const resources = await page.evaluate(() => driver.resources());
    await lane.check();
    result.measurements[label] = { runMs, firstResultMs, ...download, ...resources };
    await page.close();
  });
  return result;
}
