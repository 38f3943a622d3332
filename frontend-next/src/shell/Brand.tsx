import { Row } from "@/ui/layout";

export const Brand = () => (
  <Row sx={{ fontSize: "0.9375rem", fontWeight: 650, letterSpacing: "-0.01em" }}>
    <img src="/icon.svg" alt="" width={24} height={24} />
    Harrow
  </Row>
);
