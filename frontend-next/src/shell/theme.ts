import { createTheme } from "@mui/material/styles";

const line = "1px solid var(--mui-palette-divider)";

export const theme = createTheme({
  cssVariables: { colorSchemeSelector: "class" },
  colorSchemes: {
    light: {
      palette: {
        primary: { main: "#3554d1" },
        success: { main: "#176f42" },
        warning: { main: "#8a5600" },
        error: { main: "#b92525" },
        info: { main: "#3554d1" },
        background: { default: "#f6f7f9", paper: "#ffffff" },
        text: { primary: "#191d26", secondary: "#565e6e" },
        divider: "#e1e4ea",
      },
    },
    dark: {
      palette: {
        primary: { main: "#8fa6ff" },
        success: { main: "#5fcb92" },
        warning: { main: "#e5b454" },
        error: { main: "#ff8c87" },
        info: { main: "#8fa6ff" },
        background: { default: "#0e1015", paper: "#161920" },
        text: { primary: "#e5e8ee", secondary: "#9da5b5" },
        divider: "#292e39",
      },
    },
  },
  shape: { borderRadius: 6 },
  typography: {
    fontFamily: "'Inter Variable', system-ui, sans-serif",
    h1: { fontSize: "1.25rem", fontWeight: 620, letterSpacing: "-0.01em", lineHeight: 1.35 },
    h2: { fontSize: "0.875rem", fontWeight: 600, lineHeight: 1.4 },
    h3: { fontSize: "0.8125rem", fontWeight: 600, lineHeight: 1.4 },
    body1: { fontSize: "0.8125rem" },
    body2: { fontSize: "0.8125rem" },
    caption: { fontSize: "0.75rem", lineHeight: 1.45 },
    button: { fontSize: "0.8125rem", fontWeight: 550, textTransform: "none" },
  },
  components: {
    MuiButtonBase: { defaultProps: { disableRipple: true } },
    MuiButton: {
      defaultProps: { disableElevation: true, variant: "outlined", size: "small" },
      styleOverrides: {
        root: {
          minHeight: 30,
          paddingInline: 12,
          whiteSpace: "nowrap",
          flexShrink: 0,
          variants: [
            {
              props: { variant: "outlined" },
              style: { border: line, color: "var(--mui-palette-text-primary)", background: "var(--paper)" },
            },
          ],
        },
      },
    },
    MuiIconButton: { defaultProps: { size: "small" }, styleOverrides: { root: { borderRadius: 6, padding: 7 } } },
    MuiPaper: {
      defaultProps: { variant: "outlined", elevation: 0 },
      styleOverrides: { root: { backgroundImage: "none" }, rounded: { borderRadius: 8 } },
    },
    MuiAlert: { styleOverrides: { message: { minWidth: 0, flex: 1, overflowWrap: "anywhere" } } },
    MuiLink: { defaultProps: { underline: "hover" } },
    MuiTextField: { defaultProps: { size: "small" } },
    MuiOutlinedInput: { styleOverrides: { root: { background: "var(--paper)" } } },
    MuiFormHelperText: { styleOverrides: { root: { marginInline: 0 } } },
    MuiTabs: { styleOverrides: { root: { minHeight: 38, boxShadow: "inset 0 -1px var(--mui-palette-divider)" } } },
    MuiTab: {
      styleOverrides: { root: { minHeight: 38, minWidth: 0, padding: "8px min(12px, 1.7vw)" } },
    },
    MuiTableCell: {
      styleOverrides: {
        root: { borderBottom: line, padding: "8px 16px", "tbody tr:last-of-type > &": { borderBottom: 0 } },
        head: { color: "var(--muted)", fontSize: "0.75rem", fontWeight: 500, whiteSpace: "nowrap", paddingBlock: 4 },
      },
    },
  },
});
