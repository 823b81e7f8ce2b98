import type Anthropic from '@anthropic-ai/sdk';
import { reject } from '../errors';
import { blocksOf, type Block, type Turn } from './turns';

/** What a request offers to cite. Citations count documents and search results apart, each in order of appearance. */
interface Sources {
  documents: Anthropic.Beta.BetaRequestDocumentBlock[];
  searchResults: number;
  webUrls: Set<string>;
  /** Whether the first block of each type enabled citations. */
  enabled: Map<string, boolean>;
}

/** Checks that each citation comes after what it cites. Paths count merged messages. */
export function checkCitations(turns: Turn[]): void {
  const sources: Sources = { documents: [], searchResults: 0, webUrls: new Set(), enabled: new Map() };
  for (const [index, { blocks }] of turns.entries()) {
    for (const [position, block] of blocks.entries()) {
      addSources(sources, block, index);
      if (block.type !== 'text' || !block.citations) continue;
      for (const [number, citation] of block.citations.entries()) {
        const problem = problemOf(citation, sources);
        if (problem) reject(`messages.${index}.content.${position}.citations.${number}`, problem);
      }
    }
  }
}

function addSources(sources: Sources, block: Block, turnIndex: number): void {
  switch (block.type) {
    case 'document':
    case 'search_result': {
      const enabled = block.citations?.enabled ?? false;
      if (sources.enabled.get(block.type) === !enabled) {
        reject(
          `messages.${turnIndex}.content`,
          `Citations must be either enabled or disabled on all \`${block.type}\` blocks. ` +
            'A mixture of enabling and disabling is not supported at this time.',
        );
      }
      sources.enabled.set(block.type, enabled);
      if (block.type === 'document') sources.documents.push(block);
      else sources.searchResults++;
      break;
    }
    case 'tool_result':
      if (Array.isArray(block.content))
        for (const inner of blocksOf(block.content)) addSources(sources, inner, turnIndex);
      break;
    case 'web_fetch_tool_result':
      if (block.content?.type === 'web_fetch_result') sources.documents.push(block.content.content);
      break;
    case 'web_search_tool_result':
      if (Array.isArray(block.content)) for (const { url } of block.content) sources.webUrls.add(url);
      break;
  }
}

function problemOf(citation: Anthropic.Beta.BetaTextCitationParam, sources: Sources): string | undefined {
  const noSearchResult = 'Could not find search result for citation index.';
  switch (citation.type) {
    case 'search_result_location':
      return citation.search_result_index < sources.searchResults ? undefined : noSearchResult;
    case 'web_search_result_location':
      // The API goes by `encrypted_index`, which only it can read.
      return sources.webUrls.has(citation.url) ? undefined : noSearchResult;
    case 'char_location':
    case 'page_location':
    case 'content_block_location': {
      const source = sources.documents[citation.document_index]?.source;
      if (!source) return 'Could not find document for citation index.';
      if (
        citation.type === 'char_location' &&
        source.type === 'text' &&
        citation.start_char_index > source.data.length
      ) {
        return `Start index ${citation.start_char_index} is beyond document length ${source.data.length}`;
      }
    }
  }
  return undefined;
}
