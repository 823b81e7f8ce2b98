// Made-up figures, which stand in for a weather service and a market feed.
export const SAMPLE_WEATHER = {
  Paris: { celsius: 18, sky: 'cloudy' },
  'San Francisco': { celsius: 15, sky: 'foggy' },
  Tokyo: { celsius: 24, sky: 'clear' },
};

export const SAMPLE_PRICES = {
  AAPL: { usd: 200 },
  GOOG: { usd: 150 },
  MSFT: { usd: 400 },
};
