import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { posix, win32 } from 'node:path';

const COMMANDS = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  'google-chrome-stable',
  'microsoft-edge',
  'microsoft-edge-stable',
];
const MAC_APPLICATIONS = ['Google Chrome', 'Microsoft Edge', 'Chromium'];
const WINDOWS_PROGRAMS = [
  'Google/Chrome/Application/chrome.exe',
  'Microsoft/Edge/Application/msedge.exe',
  'Chromium/Application/chrome.exe',
];

/** Where a browser may be on a system, best first. */
export function browserPlaces(platform: string, env: NodeJS.ProcessEnv): string[] {
  const path = platform === 'win32' ? win32 : posix;
  const below = (folders: (string | undefined)[], names: string[]): string[] =>
    names.flatMap((name) => folders.flatMap((folder) => (folder ? path.join(folder, name) : [])));
  const searched = env.PATH?.split(path.delimiter) ?? [];

  const chosen = env.NETKILN_BROWSER;
  if (chosen) return path.basename(chosen) === chosen ? below(searched, [chosen, `${chosen}.exe`]) : [chosen];
  if (platform === 'win32') {
    return below([env.PROGRAMFILES, env['PROGRAMFILES(X86)'], env.LOCALAPPDATA], WINDOWS_PROGRAMS);
  }
  if (platform === 'darwin') {
    const programs = MAC_APPLICATIONS.map((name) => `Applications/${name}.app/Contents/MacOS/${name}`);
    return [...below(['/', env.HOME ?? homedir()], programs), ...below(searched, COMMANDS)];
  }
  return below([...searched, '/usr/bin', '/snap/bin'], COMMANDS);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function findBrowser(): string {
  const found = browserPlaces(process.platform, process.env).find(isProgram);
  if (found) return found;
  const advice = '--verify runs GPU back ends in Chrome, Edge or Chromium.';
  const chosen = process.env.NETKILN_BROWSER;
  throw new Error(
    chosen
      ? `NETKILN_BROWSER names ${chosen}, which is not a program.\n${advice}`
      : `${advice} None was found: install one of them, or name it in NETKILN_BROWSER.`,
  );
}
