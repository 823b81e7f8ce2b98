import { defineAgent, defineTool } from 'durable-claude';
import type { AgentClient } from 'durable-claude/client';
import { z } from 'zod';
