// The few settings of Transformers.js that this folder touches, so that it can be type-checked without the library.

declare module '@huggingface/transformers' {
  export interface FileCache {
    match(path: string): Promise<unknown>;
    put(path: string, response: Response): Promise<void>;
  }

  export const env: {
    localModelPath: string;
    cacheKey: string;
    useBrowserCache: boolean;
    useCustomCache: boolean;
    customCache: FileCache | null;
  };
}
